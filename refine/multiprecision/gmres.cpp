#include "refine/multiprecision/gmres.hpp"

#include <cmath>
#include <numeric>

namespace semblas::mp {
namespace {

double dot(const Dense<double>& x, const Dense<double>& y) {
  return std::inner_product(x.data(), x.data() + x.rows(), y.data(), 0.0);
}

void add_multiple(Dense<double>& y, double factor, const Dense<double>& x) {
  for (Index i = 0; i < y.rows(); ++i) y(i, 0) += factor * x(i, 0);
}

struct Rotation {
  double cosine;
  double sine;
  void apply(double& x, double& y) const {
    const double turned = cosine * x + sine * y;
    y = cosine * y - sine * x;
    x = turned;
  }
};

}  // namespace

Index gmres(FunctionRef<Dense<double>(const Dense<double>&)> apply, Dense<double>& b,
            Index most_iterations) {
  std::vector<Dense<double>> basis;
  std::vector<std::vector<double>> triangle;  // The rotated Hessenberg matrix, by columns.
  std::vector<Rotation> rotations;
  Dense<double> next = std::exchange(b, Dense<double>(b.rows(), 1));
  double length = std::sqrt(dot(next, next));
  const double enough = gmres_tolerance * length;
  std::vector<double> g{length};

  Index k = 0;
  for (; k < most_iterations && std::abs(g[k]) > enough; ++k) {
    for (double& element : next.all()) element /= length;
    basis.push_back(std::move(next));
    next = apply(basis[k]);
    std::vector<double> h(k + 2);
    for (int pass = 0; pass < 2; ++pass) {
      for (Index i = 0; i <= k; ++i) {
        const double overlap = dot(basis[i], next);
        h[i] += overlap;
        add_multiple(next, -overlap, basis[i]);
      }
    }
    h[k + 1] = length = std::sqrt(dot(next, next));
    for (Index i = 0; i < k; ++i) rotations[i].apply(h[i], h[i + 1]);
    const double radius = std::hypot(h[k], h[k + 1]);
    if (!std::isnormal(radius)) break;
    rotations.push_back({h[k] / radius, h[k + 1] / radius});
    h[k] = radius;
    g.push_back(0);
    rotations[k].apply(g[k], g[k + 1]);
    triangle.push_back(std::move(h));
  }

  for (Index j = k - 1; j >= 0; --j) {
    const double weight = g[j] / triangle[j][j];
    for (Index i = 0; i < j; ++i) g[i] -= weight * triangle[j][i];
    add_multiple(b, weight, basis[j]);
  }
  return k;
}

}  // namespace semblas::mp

// dgetrf, dpotrf and dgeqrf of a square matrix as problems. The factors are checked by their
// product with one vector.
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "bench/problem.hpp"

namespace semblas::bench {
namespace {

using device::Solver;
using Vector = std::vector<double>;

/// y += op(A) x for the elements on the diagonals `which`.
void add_product(const MatrixView& a, Range which, Op op, const Vector& x, Vector& y) {
  for (Index j = 0; j < a.cols; ++j) {
    const double* const column = a.as<double>() + j * a.ld;
    const Range rows = a.all_rows() & (which + j);
    for (Index i = rows.begin; i < rows.end; ++i) {
      (op == Op::none ? y[i] : y[j]) += column[i] * (op == Op::none ? x[j] : x[i]);
    }
  }
}

class Factorization : public Problem {
 public:
  Factorization(const Bench& bench, const Workload& workload)
      : bench_(bench), n_(workload.n), extras_(bench, n_ + 1, 1, Element::d), x_(n_) {
    call_.routine = *workload.factorization;
    call_.values = extras_.view().block({0, n_}, {0, 1});
    call_.pivots = call_.values;
    call_.info = extras_.view().block({n_, n_ + 1}, {0, 1});
    call_.pivots.element = call_.info.element = Element::int32;
    for (Index i = 0; i < n_; ++i) x_[i] = std::cos(static_cast<double>(i));
  }

  // A heavy diagonal makes the matrix positive definite. Without one, LU has rows to swap.
  void prepare() override {
    call_.a = a_.emplace(bench_, n_, n_, Element::d, call_.routine == Solver::potrf ? 2 : 0).view();
  }

  void keep_inputs() override {
    wanted_.assign(n_, 0);
    const bool is_symmetric = call_.routine == Solver::potrf;
    add_product(call_.a, is_symmetric ? diagonals::lower : diagonals::all, Op::none, x_, wanted_);
    if (is_symmetric) add_product(call_.a, diagonals::strictly_lower, Op::transpose, x_, wanted_);
  }

  void run() override {
    bench_.engine.factor(call_);
    bench_.engine.finish(call_.a);
  }

  // The rows of A and x have lengths near 1 and sqrt(n), so this is LAPACK's 30 n eps ||A|| or
  // less.
  bool is_right() override {
    if (!bench_.engine.factors()) return true;
    bench_.engine.fetch(call_.a);
    bench_.engine.fetch(extras_.view());
    const Vector found = product_of_factors();
    const double bound = 30 * static_cast<double>(n_) * std::numeric_limits<double>::epsilon();
    return std::equal(found.begin(), found.end(), wanted_.begin(),
                      [&](double a, double b) { return std::abs(a - b) <= bound; });
  }

 private:
  Vector product_of_factors() const {
    const MatrixView& a = call_.a;
    Vector y(n_);
    if (call_.routine == Solver::potrf) {
      Vector z(n_);
      add_product(a, diagonals::lower, Op::transpose, x_, z);
      add_product(a, diagonals::lower, Op::none, z, y);
      return y;
    }
    add_product(a, diagonals::upper, Op::none, x_, y);
    if (call_.routine == Solver::getrf) {
      add_product(a, diagonals::strictly_lower, Op::none, Vector(y), y);
      for (Index i = n_ - 1; i >= 0; --i)
        std::swap(y[i], y.at(call_.pivots.as<std::int32_t>()[i] - 1));
      return y;
    }
    for (Index j = n_ - 1; j >= 0; --j) {
      const double* const v = a.as<double>() + j * a.ld;
      double weight = y[j];
      for (Index i = j + 1; i < n_; ++i) weight += v[i] * y[i];
      weight *= call_.values.as<double>()[j];
      y[j] -= weight;
      for (Index i = j + 1; i < n_; ++i) y[i] -= weight * v[i];
    }
    return y;
  }

  Bench bench_;
  Index n_;
  Matrix extras_;  ///< The pivots or tau, and then INFO.
  std::optional<Matrix> a_;
  device::SolverCall call_;
  Vector x_;
  Vector wanted_;
};

}  // namespace

std::unique_ptr<Problem> make_factorization_problem(const Bench& bench, const Workload& workload) {
  return std::make_unique<Factorization>(bench, workload);
}

}  // namespace semblas::bench

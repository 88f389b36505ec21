#include "refine/columns.hpp"

#include <cmath>
#include <limits>
#include <span>

namespace semblas::refine {
namespace {

template <class Body>
void with_real_of(Element element, const Body& body) {
  is_single(element) ? body(float{}) : body(double{});
}

/// The real and imaginary parts of some rows of a column.
template <RealScalar T>
std::span<T> parts_of(const MatrixView& a, Range i, Index j) {
  return {a.block(i, {j, j + 1}).as<T>(), i.size() * a.element_bytes() / sizeof(T)};
}

}  // namespace

double size_of(const MatrixView& a) {
  return with_scalar(a.element, [&]<Scalar T>(T) {
    double greatest = 0;
    for (Index j = 0; j < a.cols; ++j) {
      for (const AnyScalar value : std::span(a.as<T>() + j * a.ld, a.rows)) {
        const double size = std::abs(value.real()) + std::abs(value.imag());
        if (std::isnan(size)) return std::numeric_limits<double>::infinity();
        greatest = std::max(greatest, size);
      }
    }
    return greatest;
  });
}

void convert(const MatrixView& from, const MatrixView& to, double scale, Range which) {
  with_real_of(from.element, [&]<RealScalar From>(From) {
    with_real_of(to.element, [&]<RealScalar To>(To) {
      for (Index j = 0; j < to.cols; ++j) {
        const Range i = to.all_rows() & (which + j);
        if (i.empty()) continue;
        const From* source = parts_of<From>(from, i, j).data();
        for (To& part : parts_of<To>(to, i, j)) part = static_cast<To>(scale * *source++);
      }
    });
  });
}

void add(const MatrixView& from, const MatrixView& to) {
  with_real_of(to.element, [&]<RealScalar T>(T) {
    const T* source = from.as<T>();
    for (T& part : parts_of<T>(to, to.all_rows(), 0)) part += *source++;
  });
}

}  // namespace semblas::refine

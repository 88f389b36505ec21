// Reads, writes and compares the elements of matrices of any precision.
#pragma once

#include <cmath>
#include <limits>

#include "core/matrix_view.hpp"

namespace semblas::test {

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

inline AnyScalar get(const MatrixView& a, Index i, Index j) {
  return with_scalar(a.element, [&]<Scalar T>(T) { return AnyScalar(a.as<T>()[i + j * a.ld]); });
}

inline void set(const MatrixView& a, Index i, Index j, AnyScalar value) {
  with_scalar(a.element, [&]<Scalar T>(T) { a.as<T>()[i + j * a.ld] = scalar_cast<T>(value); });
}

/// With the rows of padding.
inline MatrixView padded(MatrixView a) {
  a.rows = a.ld;
  return a;
}

/// How many elements differ, padding included. NaN equals NaN.
inline Index count_differences(const MatrixView& a, const MatrixView& b) {
  Index count = 0;
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.ld; ++i) {
      const AnyScalar x = get(a, i, j);
      const AnyScalar y = get(b, i, j);
      count += x == y || (std::isnan(x.real()) && std::isnan(y.real())) ? 0 : 1;
    }
  }
  return count;
}

}  // namespace semblas::test

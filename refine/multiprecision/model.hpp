// Predicts how long solve() takes, by counting its operations.
#pragma once

#include <functional>

#include "refine/multiprecision/solver.hpp"

namespace semblas::mp {

/// Seconds for each kind of operation, on a matrix of the order to be predicted.
struct Costs {
  double single_lu = 0;
  double double_lu = 0;
  double inversion = 0;     ///< From the factors.
  double product = 0;       ///< Of two square matrices.
  double pass = 0;          ///< A product with one column, or a solve with hardware factors.
  double thin_product = 0;  ///< With a few columns: the least that a slice product takes.
  double sweep = 0;         ///< The host's own loop over a matrix of doubles.
  double scaling = 0;       ///< Of the exact input.
  double slicing = 0;       ///< For each slice.
  double integer = 0;       ///< Making, shifting or adding one short GMP or MPFR number.
  double digit = 0;         ///< Cutting, checking or gathering one element of a slice.
  /// y -= a x in MPFR, for one entry a of the first precision and the rest of the second.
  std::function<double(Index, Index)> multiply_add;
};

/// A real system with one right-hand side.
struct Shape {
  Index order = 0;
  Index condition_bits = 0;
  Index matrix_bits = 53;
};

/// Of the whole solve, with its certificate.
double predict_seconds(const Costs& costs, const Shape& shape, const Request& request);

}  // namespace semblas::mp

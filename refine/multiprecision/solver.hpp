// Solves A X = B by any of the methods, and proves how accurate the answer is.
#pragma once

#include "refine/multiprecision/exact_matrix.hpp"
#include "refine/multiprecision/floats.hpp"
#include "refine/multiprecision/method.hpp"

namespace semblas::mp {

/// The answer has this many bits beyond the target, so that it can be rounded and still meet it.
inline constexpr Index guard_bits = 12;

struct Request {
  Method method = Method::cascade;
  Index bits = 53;
  /// The classical methods keep to single and double, whatever the target.
  bool in_hardware = false;
};

struct Solution {
  /// Imaginary parts lie below the real ones. In each column, the largest error in a part is at
  /// most 2^-(bits + guard_bits) of the largest part.
  FloatMatrix x;
  bool is_complex = false;
  Index bits = 0;
  /// Where the method's own rule stopped. Empty for the fast cascade, whose rule is the proof.
  FloatMatrix unfinished;

  Precisions precisions;
  Index iterations = 0;
  Index finishing_steps = 0;  ///< Of the fast cascade, after another method.
  Index condition_bits = 0;
  Index matrix_bits = 0;  ///< The length of A's entries, once scaled to fixed point.

  /// At least lg of the relative error of `near`, in its worst column; -infinity if x is zero too.
  double lg_error_of(const FloatMatrix& near) const;
};

/// Throws a Refusal for a system that is singular or beyond the limits.
Solution solve(const ExactMatrix& a, const ExactMatrix& b, const Request& request,
               Progress progress);

}  // namespace semblas::mp

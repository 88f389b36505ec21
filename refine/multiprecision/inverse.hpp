// An approximate inverse R with a proof that ||I - R Â|| <= 1/8 (Rump, Acta Numerica 19, 2010).
//
// That makes Â nonsingular, bounds the norm of its inverse, and makes y += R r converge.
#pragma once

#include "refine/multiprecision/system.hpp"

namespace semblas::mp {

class Inverse {
 public:
  /// Climbs a ladder of precisions until the proof holds. Refuses if Â is singular, or at the top.
  Inverse(System& system, Progress progress);

  /// The infinity norm of Â^-1 is at most 2^norm_bits(). This is proven.
  Index norm_bits() const { return norm_bits_; }
  /// About lg of the condition number, in that norm.
  Index condition_bits() const { return norm_bits_ + matrix_norm_bits_; }
  /// About how many bits of the solution one apply() gets right.
  Index gain_bits() const { return gain_bits_; }
  /// The precision of R.
  Index bits() const { return slices_.bits() == 0 ? 53 : slices_.bits(); }

  /// R r, cut to the bits that can be right.
  Block apply(const Block& r) const;

 private:
  bool try_doubles(System& system, Progress progress);
  bool try_preconditioning(System& system, Progress progress);
  /// `lu` is of the transpose, since the rows of a left inverse are solutions with that.
  bool try_floats(System& system, const FloatLu& lu, Progress progress);
  /// Makes `r` the inverse, and says whether the proof holds. Leaves R Â in `product`.
  bool adopt(System& system, const Block& r, Dense<double>& product);
  /// `deviation` bounds ||I - R Â||, of which about `observed` is real.
  bool accept(double deviation, double observed, double most);

  Index order_;
  Index matrix_norm_bits_ = 0;
  Index norm_bits_ = 0;
  Index gain_bits_ = 0;
  Dense<double> doubles_;  ///< R, unless there are slices.
  SlicedMatrix slices_;
};

}  // namespace semblas::mp

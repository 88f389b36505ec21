// The refinement methods, written once for the host and the GPUs.
#pragma once

#include "host/library.hpp"
#include "refine/system.hpp"

namespace semblas::refine {

struct Outcome {
  Index steps = 0;   ///< Or a `failure`.
  double scale = 1;  ///< The last factors are those of this multiple of A.
  /// Of all that was tried: the products with A or solves, each with one column, and the
  /// factorizations.
  Index products = 0;
  Index solves = 0;
  Index factorizations = 0;
  bool is_narrowed = false;  ///< As System has it.
};

/// Solves for `x`, by the system's method. Neither `b` nor `x` is the program's memory.
Outcome iterate(const System& system, Operators& operators, const MatrixView& b,
                const MatrixView& x, const host::Library& host);

/// The greatest of the columns' ||r|| / (sqrt(n) u ||A|| ||x||), which LAPACK wants to be at most
/// 1, or infinity if anything is not finite.
double excess_of(const MatrixView& r, const MatrixView& x, double a_norm);

/// ||A||, in the infinity norm.
double norm_of(Operators& operators, Index n);

}  // namespace semblas::refine

// Tells a singular matrix from an ill-conditioned one, by elimination modulo primes.
#pragma once

#include "refine/multiprecision/system.hpp"

namespace semblas::mp {

/// Returns only on proof that the matrix is nonsingular. A refusal is a proof too when that takes
/// under a second or so. Otherwise it says that it rests on random primes.
void refuse_if_singular(System& system, Progress progress);

}  // namespace semblas::mp

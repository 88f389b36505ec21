// What the simulated cuSOLVER computes: the host's LAPACK, with cuSOLVER's liberties and faults.
#pragma once

#include <cstdint>

#include "device/solver_call.hpp"
#include "host/library.hpp"

namespace semblas::device::sim {

/// The views name host memory, and the pivots are int64. `seed` picks the signs of vectors.
void compute(const host::Library& host, const SolverCall& call, std::uint64_t seed);

}  // namespace semblas::device::sim

// The methods of refinement, and the precisions in which each works.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/range.hpp"

namespace semblas::mp {

enum class Method : std::uint8_t { cascade, cascade_reference, standard, mixed, gmres, extra };
inline constexpr std::array<std::string_view, 6> method_names = {
    "cascade", "cascade-reference", "standard", "mixed", "gmres", "extra"};

/// In bits. 24 and 53 are the hardware's; anything else is MPFR's.
struct Precisions {
  Index factor = 0;
  Index working = 0;
  Index residual = 0;  ///< 0 if it is exact.
};

/// With which one of the four classical methods should reach the target.
Precisions precisions_for(Method method, Index order, Index condition_bits, Index target_bits);
/// With which LAPACK runs it on doubles.
Precisions hardware_precisions(Method method);
/// t_0 to t_p of the binary cascade (Kiełbasiński, BIT 21, 1981).
std::vector<Index> cascade_schedule(Index order, Index condition_bits, Index target_bits);

}  // namespace semblas::mp

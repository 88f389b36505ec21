// Half-open ranges of indices or addresses.
#pragma once

#include <algorithm>

#include "core/scalar.hpp"

namespace semblas {

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }
constexpr Index round_down(Index a, Index b) { return a / b * b; }
/// Rounds toward minus infinity; `b` is positive.
constexpr Index floor_div(Index a, Index b) { return a / b - (a % b < 0 ? 1 : 0); }

/// [begin, end), empty unless begin < end.
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return std::max<Index>(end - begin, 0); }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(Range r) const { return begin <= r.begin && r.end <= end; }
  constexpr bool overlaps(Range r) const { return !(*this & r).empty(); }
  constexpr Range operator+(Index shift) const { return {begin + shift, end + shift}; }
  constexpr Range operator-(Index shift) const { return *this + -shift; }
  constexpr Range operator&(Range r) const {
    return {std::max(begin, r.begin), std::min(end, r.end)};
  }
  /// The least range that holds both.
  constexpr Range hull(Range r) const { return {std::min(begin, r.begin), std::max(end, r.end)}; }
  /// What lies before, or after, a range that is not empty.
  constexpr Range before(Range r) const { return {begin, std::min(end, r.begin)}; }
  constexpr Range after(Range r) const { return {std::max(begin, r.end), end}; }
  /// The `i`th run of `step` indices; the last may be shorter.
  constexpr Range step(Index i, Index step) const {
    return {begin + i * step, std::min(end, begin + (i + 1) * step)};
  }
  bool operator==(const Range&) const = default;
};

/// A range of byte addresses.
using AddressRange = Range;

inline Index address_of(const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); }
inline std::byte* pointer_to(Index address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): addresses are the keys of the cache.
  return reinterpret_cast<std::byte*>(address);
}

}  // namespace semblas

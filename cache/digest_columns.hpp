// The hashing loop, which is compiled once for each instruction set. It must call no inline
// function of another header: the linker might keep that function's AVX2 copy for everyone.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "cache/digest.hpp"

namespace semblas::cache {

struct Columns {
  const std::byte* data;
  Index column_bytes;
  Index count;
  Index pitch_bytes;
  Index element_bytes;
  /// The bytes to hash in column 0. They move down by an element a column, and are clipped.
  Index first_byte;
  Index end_byte;
};

Digest digest_columns_avx2(const Columns& columns, std::uint64_t seed);

static Digest digest_columns(const Columns& c, std::uint64_t seed) {
  const bool is_whole =
      c.first_byte + (c.count - 1) * c.element_bytes <= 0 && c.end_byte >= c.column_bytes;
  if (is_whole && c.pitch_bytes == c.column_bytes) {
    const XXH128_hash_t hash =
        XXH3_128bits_withSeed(c.data, static_cast<std::size_t>(c.column_bytes * c.count), seed);
    return {hash.low64, hash.high64};
  }
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset_withSeed(&state, seed);
  for (Index j = 0; j < c.count; ++j) {
    Index first = c.first_byte + j * c.element_bytes;
    Index end = c.end_byte + j * c.element_bytes;
    if (first < 0) first = 0;
    if (end > c.column_bytes) end = c.column_bytes;
    if (first >= end) continue;
    const std::byte* const column = c.data + j * c.pitch_bytes;
    XXH3_128bits_update(&state, column + first, static_cast<std::size_t>(end - first));
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return {hash.low64, hash.high64};
}

}  // namespace semblas::cache

#include "cache/digest.hpp"

#include <sys/auxv.h>

#include <algorithm>

#include "cache/digest_columns.hpp"

namespace semblas::cache {
namespace {

/// From the 16 random bytes that the kernel gives every program, so that no system call can fail.
std::uint64_t random_seed() {
  return XXH3_64bits(pointer_to(static_cast<Index>(getauxval(AT_RANDOM))), 16);
}

bool has_avx2() {
#ifdef __x86_64__
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2");
#else
  return false;
#endif
}

}  // namespace

Digest digest_of(const MatrixView& view, Range diagonals) {
  static const std::uint64_t seed = random_seed();
  static const auto digest = has_avx2() ? digest_columns_avx2 : digest_columns;
  const Index size = view.element_bytes();
  const auto in_bytes = [&](Index row) { return std::clamp(row, -view.cols, view.rows) * size; };
  return digest({view.data, view.rows * size, view.cols, view.pitch_bytes(), size,
                 in_bytes(diagonals.begin), in_bytes(diagonals.end)},
                seed);
}

}  // namespace semblas::cache

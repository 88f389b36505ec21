// Loops over a matrix's bytes at the speed of memory. They are compiled once for each instruction
// set, and so call no inline function of another header: the linker might keep the wrong copy.
#pragma once

#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/matrix_view.hpp"

namespace semblas::cache {

/// The bytes of some diagonals of a matrix, and where a copy of them goes.
struct Columns {
  const std::byte* data;
  Index column_bytes;
  Index count;
  Index pitch_bytes;
  Index element_bytes;
  /// The bytes wanted of column 0. They move down by an element a column, and are clipped.
  Index first_byte;
  Index end_byte;
  std::byte* to = nullptr;
  Index to_pitch_bytes = 0;

  /// Columns that follow each other without a gap, in both matrices, become one.
  static Columns of(const MatrixView& view, Range diagonals, const MatrixView& to = {});
};

inline constexpr Index line_bytes = 64;
inline constexpr Index piece_bytes = 4096;

/// Part of a column. The CPU's own prefetching stops at each page and each column, so whoever reads
/// a piece asks for the same length from `ahead` bytes on.
struct Piece {
  const std::byte* from;
  std::byte* to;
  Index bytes;
  Index ahead;
};

/// Visits the wanted bytes in order. Pieces are cut where the copy's cache lines begin, and are
/// less than a line longer than `piece_bytes`.
template <class Visit>
static void for_each_piece(const Columns& c, const Visit& visit) {
  for (Index j = 0; j < c.count; ++j) {
    Index first = c.first_byte + j * c.element_bytes;
    Index end = c.end_byte + j * c.element_bytes;
    if (first < 0) first = 0;
    if (end > c.column_bytes) end = c.column_bytes;
    const Index length = end - first;
    if (length <= 0) continue;
    const std::byte* const from = c.data + j * c.pitch_bytes + first;
    std::byte* const to = c.to == nullptr ? nullptr : c.to + j * c.to_pitch_bytes + first;
    const Index pieces = (length + piece_bytes - 1) / piece_bytes;
    const Index step = (length / pieces + line_bytes - 1) / line_bytes * line_bytes;
    const Index next_column = pieces > 1 ? c.pitch_bytes : piece_bytes / length * c.pitch_bytes;
    Index stop = -reinterpret_cast<std::intptr_t>(to) & (line_bytes - 1);
    for (Index at = 0; at < length; at = stop) {
      stop = stop + step < length ? stop + step : length;
      visit(Piece{from + at, to == nullptr ? nullptr : to + at, stop - at,
                  stop < length ? step : next_column - at});
    }
  }
}

/// A hint, which never faults.
static inline void prefetch(const std::byte* base, Index offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie outside any object
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(base) + offset), 0, 2);
}

/// Copies a piece past the CPU's caches, which spares reading what it overwrites. With `Tees`, each
/// byte is read once and goes to `tee` as well. Other cores see it after end_streaming().
template <bool Tees>
static void stream_piece(const Piece& piece, std::byte* tee) {
  const auto plainly = [&](Index at, Index bytes) {
    const auto size = static_cast<std::size_t>(bytes);
    if (Tees) std::memcpy(tee + at, piece.from + at, size);
    std::memcpy(piece.to + at, Tees ? tee + at : piece.from + at, size);
  };
  Index at = -reinterpret_cast<std::intptr_t>(piece.to) & (line_bytes - 1);
  if (at > piece.bytes) at = piece.bytes;
  if (at > 0) plainly(0, at);
  for (; at + line_bytes <= piece.bytes; at += line_bytes) {
    prefetch(piece.from, at + piece.ahead);
#ifdef __SSE2__
#pragma GCC unroll 4
    for (Index part = 0; part < line_bytes; part += 16) {
      const __m128i v = _mm_loadu_si128(reinterpret_cast<const __m128i*>(piece.from + at + part));
      _mm_stream_si128(reinterpret_cast<__m128i*>(piece.to + at + part), v);
      if (Tees) _mm_storeu_si128(reinterpret_cast<__m128i*>(tee + at + part), v);
    }
#else
    plainly(at, line_bytes);  // Arm's cores notice a run of whole lines by themselves.
#endif
  }
  if (at < piece.bytes) plainly(at, piece.bytes - at);
}

static inline void end_streaming() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

/// As copy(), for data that the CPU will not read again soon.
void stream_copy(const MatrixView& from, const MatrixView& to, Range diagonals);

}  // namespace semblas::cache

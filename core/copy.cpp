#include "core/copy.hpp"

#include <cstring>

namespace semblas {

void copy(const MatrixView& from, const MatrixView& to, Range which) {
  if (from.empty()) return;
  if (which == diagonals::all && from.ld == from.rows && to.ld == to.rows) {
    std::memcpy(to.data, from.data, from.bytes());
    return;
  }
  for (Index j = 0; j < from.cols; ++j) {
    const Range i = from.all_rows() & (which + j);
    if (i.empty()) continue;
    std::memcpy(to.at(i.begin, j), from.at(i.begin, j), i.size() * from.element_bytes());
  }
}

void copy_integers(const MatrixView& from, const MatrixView& to) {
  for (Index i = 0; i < from.rows; ++i) {
    const Index value =
        from.element == Element::int64 ? from.as<Index>()[i] : from.as<std::int32_t>()[i];
    if (to.element == Element::int64) {
      to.as<Index>()[i] = value;
    } else {
      to.as<std::int32_t>()[i] = static_cast<std::int32_t>(value);
    }
  }
}

}  // namespace semblas

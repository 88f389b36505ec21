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

}  // namespace semblas

// A packed matrix that owns its memory.
#pragma once

#include <vector>

#include "core/copy.hpp"

namespace semblas {

class Matrix {
 public:
  Matrix() = default;
  /// Of zeros.
  Matrix(Index rows, Index cols, Element element)
      : shape_{nullptr, rows, cols, std::max<Index>(rows, 1), element}, bytes_(shape_.bytes()) {}
  /// A copy of the diagonals `which`, with zeros elsewhere.
  explicit Matrix(const MatrixView& from, Range which = diagonals::all)
      : Matrix(from.rows, from.cols, from.element) {
    copy(from, view(), which);
  }

  MatrixView view() const {
    MatrixView view = shape_;
    view.data = pointer_to(address_of(bytes_.data()));
    return view;
  }

 private:
  MatrixView shape_;
  std::vector<std::byte> bytes_;
};

}  // namespace semblas

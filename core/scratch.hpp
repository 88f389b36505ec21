// A packed matrix of zeros that takes no memory until it is written.
#pragma once

#include <memory>

#include "core/matrix_view.hpp"

namespace semblas {

class Scratch {
 public:
  /// It is not empty. Throws std::bad_alloc.
  Scratch(Index rows, Index cols, Element element);

  const MatrixView& view() const { return view_; }

 private:
  struct Unmap {
    Index bytes;
    void operator()(std::byte* pages) const noexcept;
  };

  MatrixView view_;
  std::unique_ptr<std::byte, Unmap> pages_;
};

}  // namespace semblas

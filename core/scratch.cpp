#include "core/scratch.hpp"

#include <sys/mman.h>

#include <new>

namespace semblas {

Scratch::Scratch(Index rows, Index cols, Element element)
    : view_{nullptr, rows, cols, rows, element}, pages_(nullptr, Unmap{view_.bytes()}) {
  void* const pages = mmap(nullptr, view_.bytes(), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  // Faulting in small pages takes several times as long as filling them.
  if (view_.bytes() >= Index{4} << 20) madvise(pages, view_.bytes(), MADV_HUGEPAGE);
  pages_.reset(view_.data = static_cast<std::byte*>(pages));
}

void Scratch::Unmap::operator()(std::byte* pages) const noexcept { munmap(pages, bytes); }

}  // namespace semblas

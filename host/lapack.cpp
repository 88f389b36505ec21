#include "host/lapack.hpp"

#include <cstring>
#include <string>

namespace semblas::host {

LapackRoutine::LapackRoutine(const Library& library, Element element, std::string_view stem)
    : library_(&library),
      address_(library.find("sdcz"[static_cast<std::size_t>(element)] + std::string(stem))) {}

void LapackRoutine::widen(std::span<Index> integers) const {
  if (library_->has_wide_integers()) return;
  for (std::size_t i = integers.size(); i-- > 0;) {
    std::int32_t narrow = 0;
    std::memcpy(&narrow, std::as_bytes(integers).data() + i * sizeof narrow, sizeof narrow);
    integers[i] = narrow;
  }
}

}  // namespace semblas::host

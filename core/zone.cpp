#include "core/zone.hpp"

namespace semblas {

void Zone::for_each_outside(const Zone& z, FunctionRef<void(const Zone&)> visit) const {
  const auto visit_if_any = [&](const Zone& part) {
    if (!part.empty()) visit(part);
  };
  if (!overlaps(z)) return visit_if_any(*this);
  const Range i = rows_ & z.rows_;
  const Range j = cols_ & z.cols_;
  visit_if_any({rows_, cols_.before(j), diagonals_});
  visit_if_any({rows_.before(i), j, diagonals_});
  visit_if_any({i, j, diagonals_.before(z.diagonals_)});
  visit_if_any({i, j, diagonals_.after(z.diagonals_)});
  visit_if_any({rows_.after(i), j, diagonals_});
  visit_if_any({rows_, cols_.after(j), diagonals_});
}

}  // namespace semblas

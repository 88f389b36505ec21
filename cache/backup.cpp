#include "cache/backup.hpp"

#include "cache/columns.hpp"

namespace semblas::cache {

ZoneSet Backup::claim(const Zone& zone) {
  ZoneSet fresh = claimed_.missing_from(zone);
  claimed_.add(fresh);
  return fresh;
}

void Backup::restore() const noexcept {
  for (const Zone& zone : saved_) move(zone, copy_.view(), host_);
}

void Backup::move(const Zone& zone, const MatrixView& from, const MatrixView& to) const noexcept {
  if (zone.empty()) return;
  const Range i = zone.rows() - extent_.rows().begin;
  const Range j = zone.cols() - extent_.cols().begin;
  stream_copy(from.block(i, j), to.block(i, j), zone.own_diagonals());
}

}  // namespace semblas::cache

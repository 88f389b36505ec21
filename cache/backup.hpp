// The old contents of an operand on the host, each part saved just before it is first overwritten.
#pragma once

#include "core/scratch.hpp"
#include "core/zone_set.hpp"

namespace semblas::cache {

/// Zones are in the coordinates of the operand's region, where it has the rectangle `extent`.
class Backup {
 public:
  Backup(const MatrixView& host, const Zone& extent)
      : host_(host), extent_(extent), copy_(host.rows, host.cols, host.element) {}

  /// A step that overwrites `zone` is being queued. Gives what it must save first.
  ZoneSet claim(const Zone& zone);
  /// Needs no lock.
  void save(const Zone& zone) const noexcept { move(zone, host_, copy_.view()); }
  /// The step that claimed these has retired.
  void settle(const ZoneSet& zones) { saved_.add(zones); }
  /// Puts back all that was overwritten. No step may be pending.
  void restore() const noexcept;

 private:
  void move(const Zone& zone, const MatrixView& from, const MatrixView& to) const noexcept;

  MatrixView host_;
  Zone extent_;
  Scratch copy_;
  ZoneSet claimed_;
  ZoneSet saved_;
};

}  // namespace semblas::cache

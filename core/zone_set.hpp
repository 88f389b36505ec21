// Any set of a matrix's elements, held exactly.
#pragma once

#include <vector>

#include "core/zone.hpp"

namespace semblas {

/// Disjoint zones, joined wherever two make one. Operations take time in proportion to their
/// number, which stays small when a matrix is covered in any regular order.
class ZoneSet {
 public:
  ZoneSet() = default;
  explicit ZoneSet(const Zone& zone) { join(zone); }

  bool empty() const { return zones_.empty(); }
  Index zone_count() const { return std::ssize(zones_); }
  auto begin() const { return zones_.begin(); }
  auto end() const { return zones_.end(); }
  Index count() const;
  /// How many of the elements of `zone` it holds.
  Index count_in(const Zone& zone) const;
  bool contains(const Zone& zone) const { return count_in(zone) == zone.count(); }
  bool overlaps(const Zone& zone) const;

  ZoneSet operator&(const Zone& zone) const;
  /// The elements of `zone` that it does not hold.
  ZoneSet missing_from(const Zone& zone) const;

  void add(const Zone& zone);
  void add(const ZoneSet& other);
  void remove(const Zone& zone);
  void remove(const ZoneSet& other);
  void shift(Index di, Index dj);
  void clear() { zones_.clear(); }

 private:
  /// Adds a zone that overlaps none.
  void join(Zone zone);

  std::vector<Zone> zones_;
};

}  // namespace semblas

#include "core/zone_set.hpp"

#include <algorithm>

namespace semblas {
namespace {

bool touch(Range a, Range b) { return a.begin <= b.end && b.begin <= a.end; }

bool make_one(const Zone& a, const Zone& b) {
  return touch(a.cols(), b.cols()) && touch(a.rows(), b.rows()) &&
         a.hull(b).count() == a.count() + b.count();
}

}  // namespace

Index ZoneSet::count() const {
  Index sum = 0;
  for (const Zone& zone : zones_) sum += zone.count();
  return sum;
}

Index ZoneSet::count_in(const Zone& zone) const {
  Index sum = 0;
  for (const Zone& own : zones_) {
    if (own.cols().overlaps(zone.cols())) sum += (own & zone).count();
  }
  return sum;
}

bool ZoneSet::overlaps(const Zone& zone) const {
  return std::any_of(begin(), end(), [&](const Zone& own) { return own.overlaps(zone); });
}

ZoneSet ZoneSet::operator&(const Zone& zone) const {
  ZoneSet common;
  for (const Zone& own : zones_) common.join(own & zone);
  return common;
}

ZoneSet ZoneSet::missing_from(const Zone& zone) const {
  if (contains(zone)) return {};
  ZoneSet missing(zone);
  missing.remove(*this);
  return missing;
}

void ZoneSet::add(const Zone& zone) {
  if (contains(zone)) return;
  remove(zone);
  join(zone);
}

void ZoneSet::add(const ZoneSet& other) {
  for (const Zone& zone : other) add(zone);
}

void ZoneSet::remove(const Zone& zone) {
  std::vector<Zone> remains;
  std::erase_if(zones_, [&](const Zone& own) {
    if (!own.overlaps(zone)) return false;
    own.for_each_outside(zone, [&](const Zone& part) { remains.push_back(part); });
    return true;
  });
  for (const Zone& part : remains) join(part);
}

void ZoneSet::remove(const ZoneSet& other) {
  for (const Zone& zone : other) {
    if (empty()) return;
    remove(zone);
  }
}

void ZoneSet::shift(Index di, Index dj) {
  for (Zone& zone : zones_) zone = zone.shifted(di, dj);
}

void ZoneSet::join(Zone zone) {
  if (zone.empty()) return;
  // The newest zones are the likeliest neighbours.
  for (std::size_t i = zones_.size(); i-- > 0;) {
    if (!make_one(zones_[i], zone)) continue;
    zone = zone.hull(zones_[i]);
    zones_.erase(zones_.begin() + static_cast<std::ptrdiff_t>(i));
    i = zones_.size();
  }
  zones_.push_back(zone);
}

}  // namespace semblas

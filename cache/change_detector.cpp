#include "cache/change_detector.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace semblas::cache {
namespace {

using Entries = std::vector<const Ledger::Entry*>;

/// Below this, hashing costs no more than protection's system calls.
constexpr Index least_protected_bytes = Index{1} << 20;
/// Past this share of changed pages, the program's faults cost more than hashing would.
constexpr double most_changed_share = 0.25;
constexpr int most_uses_needed = 1 << 20;
constexpr Index least_part_bytes = Index{256} << 10;
/// Changes so scattered that the rest has more parts than this outdate all of a matrix.
constexpr Index most_surviving_zones = 256;

/// Whether writing the operand writes every page of its span.
bool is_dense(const Operand& operand) {
  const MatrixView& view = operand.view;
  return view.cols == 1 || (view.ld - view.rows) * view.element_bytes() < page_bytes();
}

/// Whether a few tiles, spread over all, have each changed.
bool looks_rewritten(const Layout& layout, const Entries& entries) {
  const Index probes = std::min<Index>(std::ssize(entries), 16);
  for (Index probe = 0; probe < probes; ++probe) {
    const Ledger::Entry& entry = *entries[probe * std::ssize(entries) / probes];
    const auto witness =
        Fingerprint::witness_of(layout.view(entry.zone), entry.zone.own_diagonals());
    if (witness == entry.fingerprint->witness) return false;
  }
  return true;
}

}  // namespace

ChangeDetector::ChangeDetector(Tracking tracking, device::Driver& driver,
                               device::Timeline& timeline, Directory& directory)
    : tracking_(tracking), driver_(driver), timeline_(timeline) {
  if (tracking != Tracking::automatic && tracking != Tracking::protect) return;
  if (std::unique_ptr<PageTracker> tracker = PageTracker::start()) {
    guard_.emplace(std::move(tracker), driver, directory);
  } else {
    tracking_ = Tracking::hash;
  }
}

bool ChangeDetector::can_protect(const Operand& operand) const {
  if (!guard_ || operand.is_temporary) return false;
  // A scan pays for the padding too.
  const Index span_bytes = operand.view.span().size();
  if (tracking_ == Tracking::protect) {
    return span_bytes <= std::max(64 * operand.view.bytes(), Index{1} << 30);
  }
  return operand.bytes() >= least_protected_bytes && span_bytes <= 6 * operand.bytes();
}

bool ChangeDetector::will_protect(const Operand& operand, const Region* region) const {
  if (region != nullptr && region->is_private) return false;
  if (tracking_ == Tracking::protect || region == nullptr) {
    return tracking_ == Tracking::protect && can_protect(operand);
  }
  const Protection& protection = region->protection;
  if (!operand.reads() && protection.has_unread_result) return false;
  // What is trusted has no digests, so a small part of it is worth a scan that a small matrix is
  // not.
  if (protection.is_on && operand.view.span().size() <= 64 * operand.bytes()) return true;
  return can_protect(operand) && protection.unchanged_uses >= protection.uses_needed;
}

void ChangeDetector::stop_protecting(Lease& lease) {
  if (!lease.pages.empty()) guard_->disarm(lease);
  lease.pages = {};
  lease.guarded.clear();
  lease.region->trusted.clear();
  Protection& protection = lease.region->protection;
  protection = {.uses_needed = std::min(2 * protection.uses_needed, most_uses_needed)};
}

ZoneSet ChangeDetector::protect_input(Lease& lease) {
  PageGuard::Armed armed = guard_->arm(lease);
  lease.is_proven_unchanged = armed.is_trusted && armed.proven.count() == lease.guarded.count();
  if (tracking_ == Tracking::automatic &&
      (!armed.is_trusted || armed.changed_share > most_changed_share)) {
    stop_protecting(lease);
  }
  return std::move(armed.proven);
}

void ChangeDetector::clear_by_digests(const Lease& lease, ZoneSet& doubted) {
  const Region& region = *lease.region;
  ZoneSet at_stake;
  for (const Zone& zone : doubted) at_stake.add(region.valid_in(zone));
  if (at_stake.empty()) return;
  Entries entries;
  for (const Zone& zone : at_stake) region.ledger.find_overlapping(zone, entries);
  std::sort(entries.begin(), entries.end(), [](auto* a, auto* b) { return a->id < b->id; });
  entries.erase(std::unique(entries.begin(), entries.end()), entries.end());
  // Bytes outside the operand may be another thread's, or unmapped.
  std::erase_if(entries, [&](auto* e) { return !e->fingerprint || !lease.zone.contains(e->zone); });
  if (looks_rewritten(region.layout, entries)) return;

  Index bytes = 0;
  for (const Ledger::Entry* entry : entries) bytes += entry->zone.count();
  bytes *= bytes_of(region.layout.element);
  lease.statistics->bytes_hashed += bytes;
  const Index count = std::ssize(entries);
  const Index parts = std::min(count, ceil_div(bytes, least_part_bytes));
  std::vector<char> has_changed(count);
  driver_.cores().run({.hashed_bytes = bytes}, parts, [&](Index part) {
    for (Index i = part * count / parts; i < (part + 1) * count / parts; ++i) {
      const Zone& zone = entries[i]->zone;
      const Digest digest = digest_of(region.layout.view(zone), zone.own_diagonals());
      has_changed[i] = digest == entries[i]->fingerprint->digest ? 0 : 1;
    }
  });

  // The entries are disjoint, so this is the usual case: they are all of the operand, unchanged.
  if (bytes == lease.operand.bytes() &&
      std::count(has_changed.begin(), has_changed.end(), 1) == 0) {
    return doubted.clear();
  }
  ZoneSet unchanged;
  for (Index i = 0; i < count; ++i) {
    if (has_changed[i] == 0) unchanged.add(entries[i]->zone);
    if (unchanged.zone_count() > most_surviving_zones) return;
  }
  doubted.remove(unchanged);
}

void ChangeDetector::check(Lease& lease) {
  Region& region = *lease.region;
  const double begin_seconds = driver_.cores().now();
  if (guard_ && will_protect(lease.operand, &region)) {
    region.protection.is_on = guard_->claim(lease);
    if (!region.protection.is_on && tracking_ == Tracking::automatic) stop_protecting(lease);
  } else if (region.protection.is_on && region.protection.has_unread_result &&
             !lease.operand.reads()) {
    guard_->claim(lease);
    stop_protecting(lease);
  }
  region.protection.has_unread_result = lease.operand.writes();

  if (lease.operand.reads()) {
    ZoneSet doubted(lease.zone);
    if (!lease.pages.empty()) doubted.remove(protect_input(lease));
    doubted.remove(region.stale);
    for (const Lease* other : region.leases) {
      if (other->is_checked && !other->operand.writes()) doubted.remove(other->zone);
    }
    const Index valid_before = region.valid_in(lease.zone).count();
    clear_by_digests(lease, doubted);
    for (const Zone& zone : doubted) region.invalidate(zone);
    const bool was_unchanged =
        valid_before > 0 && region.valid_in(lease.zone).count() == valid_before;
    int& uses = region.protection.unchanged_uses;
    uses = was_unchanged ? std::min(uses + 1, most_uses_needed) : 0;
    timeline_.add_host("check", static_cast<double>(lease.operand.bytes()), begin_seconds);
  } else {
    region.invalidate(lease.zone);
    region.stale.remove(lease.zone);
  }
  lease.is_checked = true;
}

void ChangeDetector::expect_writes(Lease& lease) {
  if (!lease.pages.empty() && is_dense(lease.operand)) guard_->disarm(lease);
}

void ChangeDetector::vouch_for_result(Lease& lease) {
  // The tiles just written need no check: nobody else may touch them before the call returns.
  if (lease.pages.empty() || !guard_->claim(lease)) return;
  if (!guard_->arm(lease).is_trusted && tracking_ == Tracking::automatic) stop_protecting(lease);
}

}  // namespace semblas::cache

// Moves one transfer's bytes between the program's memory and the pinned ring.
#pragma once

#include <vector>

#include "cache/lease.hpp"
#include "device/cores.hpp"

namespace semblas::cache {

/// Made and settled under the pipeline's lock; packs and unpacks without it, on several threads.
class Staging {
 public:
  /// With `hashes`, opens ledger entries for what page protection does not cover. Their digests are
  /// of the bytes in the ring, which are the bytes that the GPU has.
  Staging(Lease& lease, const Zone& zone, bool hashes, device::Cores& cores, int node);

  /// The zone's rectangle, packed in the ring.
  MatrixView packed(std::byte* staged) const {
    return {staged, host_.rows, host_.cols, host_.rows, host_.element};
  }
  Index bytes() const { return host_.bytes(); }

  /// Makes unpack() save what it overwrites, if the lease has a backup.
  void claim_backup();

  /// Makes unpack() write this many bytes from the zone's place.
  void displace(Index bytes) { host_.data = pointer_to(address_of(host_.data) + bytes); }

  void pack(std::byte* staged) noexcept { move(staged, true); }
  void unpack(std::byte* staged) noexcept { move(staged, false); }
  /// Gives the ledger its digests.
  void settle() noexcept;

 private:
  struct Tile {
    Zone zone;
    Range entries;
  };

  void move_tile(const Tile& tile, const MatrixView& ring, bool to_ring) noexcept;
  void move(std::byte* staged, bool to_ring) noexcept;

  Lease& lease_;
  Zone zone_;
  MatrixView host_;
  device::Cores& cores_;
  device::HostWork work_;
  std::vector<Tile> tiles_;
  std::vector<Ledger::Entry> entries_;
  ZoneSet to_save_;
};

}  // namespace semblas::cache

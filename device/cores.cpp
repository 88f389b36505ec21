#include "device/cores.hpp"

#include <algorithm>

namespace semblas::device {

double HostRates::seconds(const HostWork& work, Index parts) const {
  const auto workers = static_cast<double>(std::clamp<Index>(parts, 1, threads));
  const auto copied = static_cast<double>(work.copied_bytes);
  const auto hashed = static_cast<double>(work.hashed_bytes);
  const auto streamed = static_cast<double>(work.streamed_bytes);

  const double one_core = copied / copy + hashed / (copied > 0 ? hash_in_cache : hash) +
                          static_cast<double>(work.scanned_bytes) / scan +
                          static_cast<double>(work.protected_bytes) / protect;
  const double traffic = copied > 0 ? 2 * copied : hashed;
  const double ours = std::max(one_core / workers, traffic / memory) +
                      (workers > 1 ? fork_seconds : 0) + work.calls * call_seconds +
                      work.steps * step_seconds;

  const double peak = cores * flops * (work.single_precision ? 2 : 1) * work.efficiency;
  const double serial = static_cast<double>(work.serial_bytes) / hash;
  return ours + serial + std::max(work.flops / peak, streamed / std::min(memory, cores * hash));
}

}  // namespace semblas::device

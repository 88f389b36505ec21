// Who made a call: where it is counted, and how it reaches the host.
#pragma once

#include "core/function_ref.hpp"
#include "core/statistics.hpp"
#include "host/library.hpp"

namespace semblas::sched {

struct Caller {
  const char* name;  ///< Plain and lower-case, as "dgemm". It lasts as long as the process.
  RoutineStatistics& statistics;
  const host::Library& host;  ///< The caller's own library.
  /// Makes the call on the host exactly as the program made it.
  FunctionRef<void()> forward;
  HostReason* why = nullptr;  ///< If not null, it is told why the call was forwarded.

  void count_on_host(HostReason reason, double flops) const {
    statistics.count_on_host(reason, flops);
    if (why != nullptr) *why = reason;
  }
};

}  // namespace semblas::sched

// The life of the process's Runtime: when it starts, and what fork and exit do to it.
#pragma once

#include "sched/call.hpp"
#include "sched/caller.hpp"

namespace semblas::sched {

/// The runtime, or else why there is none.
struct Launch {
  Runtime* runtime = nullptr;
  HostReason reason = HostReason::not_started;
};

/// If the call `wants_gpus` and none have been started, starts them as SEMBLAS_START says. A call
/// that would gain more than starting costs waits for them in any case.
Launch launch_for(const Call& call, const Caller& caller, bool wants_gpus);

/// A call took this long on the host for want of a runtime. Once such calls would have gained
/// enough, one is started in the background.
void note_host_call(const Call& call, const Caller& caller, double seconds);

}  // namespace semblas::sched

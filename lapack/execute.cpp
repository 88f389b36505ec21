#include "lapack/execute.hpp"

#include <optional>

#include "lapack/linear_call.hpp"
#include "lapack/on_host.hpp"
#include "sched/offload.hpp"
#include "sched/program_state.hpp"

namespace semblas::lapack {

bool execute(const Request& request, const sched::Caller& caller) {
  std::optional<LinearCall> call;
  {
    const sched::ProgramState program_state;
    if (!call.emplace(request, caller.host).is_for_gpus()) call.reset();
  }
  if (!call) {
    caller.statistics.count_on_host(HostReason::unsupported, request.flops());
    caller.forward();
    return false;
  }
  if (!sched::offload(*call, caller)) return false;
  call->deliver();
  return true;
}

Index execute(const Request& request, const host::Library& host, const char* name,
              RoutineStatistics& statistics) {
  const OnHost on_host(request, host);
  Index info = 0;
  execute(request, {name, statistics, host, [&] { info = on_host.run(); }});
  return info;
}

}  // namespace semblas::lapack

#include "refine/execute.hpp"

#include "refine/refinement.hpp"
#include "sched/offload.hpp"
#include "sched/program_state.hpp"

namespace semblas::refine {

Index execute(const System& system, const sched::Caller& caller, std::optional<HostReason> reason) {
  std::optional<Refinement> call;
  try {
    const sched::ProgramState program_state;
    if (!call.emplace(system, caller.host).is_possible()) return failure::bad_factors;
  } catch (const std::bad_alloc&) {
    return failure::no_memory;
  }
  const auto on_host = [&] {
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    const sched::ProgramState program_state;
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);  // No lock is held, and the solve may be long.
    call->run_on_host();
  };
  bool was_offloaded = false;
  HostReason why = reason.value_or(HostReason::unsupported);
  RoutineStatistics& statistics = caller.statistics;
  if (reason) {
    statistics.count_on_host(why, call->host_work().flops);
    on_host();
  } else {
    was_offloaded = sched::offload(*call, {caller.name, statistics, caller.host, on_host, &why});
  }
  const sched::ProgramState program_state;
  const Index steps = call->deliver(statistics, was_offloaded);
  if (steps < 0) {
    --statistics.calls;
    --(was_offloaded ? statistics.offloaded_calls
                     : statistics.on_host[static_cast<std::size_t>(why)]);
  }
  return steps;
}

}  // namespace semblas::refine

#include "src/timing.hpp"

#include <algorithm>
#include <utility>

#include "core/keep_errno.hpp"
#include "core/settings.hpp"
#include "src/decoders.hpp"

namespace semblas::exports {
namespace {

constinit thread_local double seconds_in_calls = 0;

/// Changes nothing until it is stopped, and has no destructor: xerbla may throw or longjmp past it.
class Stopwatch {
 public:
  /// Counts and returns the call's own time, which leaves out the timed calls inside it.
  double stop(RoutineStatistics& routine, const Shape& shape) const {
    const double all = real_seconds() - begin_seconds_;
    const double own = std::max(all - (seconds_in_calls - seconds_in_calls_), 0.);
    seconds_in_calls = seconds_in_calls_ + all;
    // The longest chain of calls, each of which began after the one before had ended.
    Sum& chain = statistics().library_seconds;
    const double longer = chain_seconds_ + all;
    for (double old = chain; old < longer && !chain.compare_exchange_weak(old, longer);) {
    }
    routine.elapsed_seconds += own;
    routine.shapes.add(shape, own);
    return own;
  }

 private:
  double seconds_in_calls_ = seconds_in_calls;
  double chain_seconds_ = statistics().library_seconds;
  double begin_seconds_ = real_seconds();
};

/// What a decoder leaves for the function that its gate jumps to.
struct Handover {
  void* target;
  RoutineStatistics* routine;
  Shape shape;
};
constinit thread_local Handover handover{};

/// Takes the program's call as it was made, string lengths and all. No frame of ours beneath the
/// host's routine catches anything, since nobody has checked the arguments.
template <class... Word>
void forward_timed(Word... words) {
  const Handover call = handover;
  const Stopwatch stopwatch;
  reinterpret_cast<void (*)(Word...)>(call.target)(words...);
  const KeepErrno keep_errno;
  call.routine->host_seconds += stopwatch.stop(*call.routine, call.shape);
}

template <std::size_t... word>
void* forwarder(std::index_sequence<word...> /*words*/) {
  return reinterpret_cast<void*>(&forward_timed<decltype(word)...>);
}

}  // namespace

void* serve_timed(Entry& entry) {
  if (settings().report.empty() || host::in_own_call()) return entry.routine().serve(entry);
  const Stopwatch stopwatch;
  void* const next = entry.routine().serve(entry);
  if (next != nullptr) return next;
  const KeepErrno keep_errno;
  RoutineStatistics& routine = entry.statistics();
  const double seconds = stopwatch.stop(routine, entry.shape());
  // The scheduler has timed the calls that reached it.
  if (const std::optional<HostReason> reason = entry.reason_to_stay()) {
    const bool is_small = reason == HostReason::too_small || reason == HostReason::trivial;
    (is_small ? routine.small_seconds : routine.host_seconds) += seconds;
  }
  return nullptr;
}

void* decode::forwarded(Entry& entry) {
  if (!entry.count_on_host(HostReason::forwarded, [] { return 0.0; })) return entry.target();
  const auto& positions = entry.routine().gate_sizes;
  Shape shape = no_shape;
  shape[0] = std::max<Index>(entry.integer_at(positions[0]), 0);
  if (positions[1] != positions[0]) shape[1] = std::max<Index>(entry.integer_at(positions[1]), 0);
  handover = {entry.target(), &entry.statistics(), shape};
  constexpr std::size_t most_words = 27;  // geevx has 23 arguments, 4 of them strings.
  return forwarder(std::make_index_sequence<most_words>());
}

}  // namespace semblas::exports

#include "device/cuda/event_pool.hpp"

namespace semblas::device::cuda {

Event EventPool::take(bool timed) {
  const std::lock_guard lock(mutex_);
  std::vector<void*>& unused = unused_[timed ? 1 : 0];
  if (!unused.empty()) {
    const Event event{unused.back(), timed};
    unused.pop_back();
    return event;
  }
  cudaEvent_t handle = nullptr;
  check(cudaEventCreateWithFlags(&handle, timed ? cudaEventDefault : cudaEventDisableTiming),
        "create an event");
  all_.push_back(OwnedEvent(handle));
  unused.reserve(all_.capacity());  // So that giving back never allocates.
  return {handle, timed};
}

Event EventPool::record(cudaStream_t stream, bool timed) {
  const Event event = take(timed);
  const cudaError_t status = cudaEventRecord(handle_of(event), stream);
  if (status != cudaSuccess) give_back(event);
  check(status, "record an event");
  return event;
}

void EventPool::give_back(Event event) noexcept {
  if (event.handle == nullptr) return;
  const std::lock_guard lock(mutex_);
  unused_[event.is_timed ? 1 : 0].push_back(event.handle);
}

}  // namespace semblas::device::cuda

// One GPU's events, reused since making one costs more than recording it.
#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "device/cuda/handles.hpp"
#include "device/driver.hpp"

namespace semblas::device::cuda {

inline cudaEvent_t handle_of(Event event) { return static_cast<cudaEvent_t>(event.handle); }

class EventPool {
 public:
  /// The pool's GPU must be current, and the stream's.
  Event record(cudaStream_t stream, bool timed);
  void give_back(Event event) noexcept;

 private:
  Event take(bool timed);

  std::mutex mutex_;
  std::vector<OwnedEvent> all_;
  std::array<std::vector<void*>, 2> unused_;  ///< Without timing, and with.
};

}  // namespace semblas::device::cuda

// The counters behind the report. Any thread may add to them at any time.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "core/scalar.hpp"

namespace semblas {

/// Why a call stayed on the host.
enum class HostReason : std::uint8_t {
  too_small,
  trivial,       ///< A zero size or a zero alpha.
  bad_argument,  ///< Left to the host, so that the program's xerbla hears of it.
  disabled,      ///< SEMBLAS_OFFLOAD=never or SEMBLAS_GPUS=0.
  skipped,       ///< SEMBLAS_SKIP.
  no_gpu,        ///< Setup::no_gpu says why.
  not_started,   ///< CUDA was not yet worth starting, or was still starting.
  host_faster,
  not_resident,  ///< It would gain if its matrices were on the GPU, but not by sending them.
  no_memory,
  device_error,
  forked,
  exiting,
  rounding_mode,  ///< The program had chosen a directed rounding, which GPUs do not follow.
  unsupported,    ///< This form of the routine, or this input, is not for the GPU.
};
inline constexpr std::size_t host_reason_count = 15;

using Counter = std::atomic<Index>;
using Sum = std::atomic<double>;

/// The report's totals are the sums of these.
struct RoutineStatistics {
  Counter calls;
  Counter offloaded_calls;
  Sum flops;
  Sum offloaded_flops;
  Sum low_precision_flops;
  Counter bytes_to_device;
  Counter bytes_to_host;
  Counter bytes_between_devices;
  Counter bytes_reused;
  Counter bytes_hashed;
  Counter host_panels;
  Sum offload_seconds;
  Sum host_seconds;  ///< Of the calls that stayed on the host and were large enough to time.
  std::array<Counter, host_reason_count> on_host;

  void count_on_host(HostReason reason, double call_flops) {
    ++calls;
    flops += call_flops;
    ++on_host[static_cast<std::size_t>(reason)];
  }
};

struct DeviceStatistics {
  int id = 0;
  std::string name;
  Sum flops;
  Counter peak_bytes;
  Sum compute_seconds;
  Sum copy_in_seconds;
  Sum copy_out_seconds;
};

/// What was found at run time. Each is empty until it is known.
struct Setup {
  std::string simulated;  ///< The profile's name.
  std::string tracking;
  std::string writeback;
  std::string no_gpu;  ///< Why no GPU is in use.
};

class Statistics {
 public:
  /// By plain lower-case name. The reference lasts as long as this object. Takes a lock.
  RoutineStatistics& routine(std::string_view name);
  /// Likewise lasting.
  DeviceStatistics& add_device(int id, std::string name);
  void set(std::string Setup::*field, std::string value);

  Sum offload_seconds;  ///< While any offloaded work was in progress: concurrent calls count once.
  Sum startup_seconds;
  Counter device_errors;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, RoutineStatistics, std::less<>> routines_;
  std::deque<DeviceStatistics> devices_;
  Setup setup_;
};

/// This process's counters. Never destroyed.
Statistics& statistics();

}  // namespace semblas

// Measures the host and the GPUs through Cores and Driver, so a simulated machine is timed alike.
#pragma once

#include "device/driver.hpp"

namespace semblas::command {

/// `library_cores` is how many cores the host library computes on.
device::HostRates measure_host(device::Cores& cores, const host::Library& host, int library_cores);

/// Only the rates that a calibration holds; `peer` is 0 without peer access.
device::GpuRates measure_gpu(device::Driver& driver, int index);

}  // namespace semblas::command

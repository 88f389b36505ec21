// Asks CUDA and the kernel what a GPU is, which does not start it.
#pragma once

#include "device/driver.hpp"

namespace semblas::device::cuda {

GpuInfo describe_gpu(int ordinal);

/// One of `parts` equal parts of a GPU.
GpuInfo part_of(GpuInfo whole, int parts);

}  // namespace semblas::device::cuda

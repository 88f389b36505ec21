// Owners of CUDA's handles. Their GPU must be current, and idle, when they are destroyed.
#pragma once

#include <cstddef>
#include <memory>

#include "core/scalar.hpp"
#include "device/cuda/status.hpp"

namespace semblas::device::cuda {

/// Failures are ignored: the GPU may be lost, and there is nothing else to do.
template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const noexcept { succeeded(destroy(handle)); }
};

using OwnedStream = std::unique_ptr<CUstream_st, Destroy<cudaStreamDestroy>>;
using OwnedEvent = std::unique_ptr<CUevent_st, Destroy<cudaEventDestroy>>;
using DeviceMemory = std::unique_ptr<std::byte, Destroy<cudaFree>>;
using PinnedMemory = std::unique_ptr<std::byte, Destroy<cudaFreeHost>>;
using OwnedCublas = std::unique_ptr<cublasContext, Destroy<cublasDestroy>>;

/// On the current GPU. Throws if there is no room.
inline DeviceMemory allocate_workspace(Index bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocate a workspace");
  return DeviceMemory(static_cast<std::byte*>(memory));
}

}  // namespace semblas::device::cuda

// CUDA's functions for devices, contexts, peer access and errors.
#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

#include "device/sim/machine.hpp"

using namespace semblas;
using namespace semblas::device::sim;

namespace {

constexpr Index context_bytes = 512 * mebibyte;
/// No real machine has this PCI domain, so nothing of the real one is read for a simulated GPU.
constexpr int pci_domain = 0xfffe;

struct ErrorText {
  cudaError_t error;
  const char* name;
  const char* text;
};

#define SEMBLAS_ERROR(error, text) \
  ErrorText { error, #error, text }
constexpr std::array error_texts{
    SEMBLAS_ERROR(cudaSuccess, "no error"),
    SEMBLAS_ERROR(cudaErrorInvalidValue, "invalid argument"),
    SEMBLAS_ERROR(cudaErrorMemoryAllocation, "out of memory"),
    SEMBLAS_ERROR(cudaErrorInitializationError, "initialization error"),
    SEMBLAS_ERROR(cudaErrorCudartUnloading, "driver shutting down"),
    SEMBLAS_ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    SEMBLAS_ERROR(cudaErrorStubLibrary, "CUDA driver is a stub library"),
    SEMBLAS_ERROR(cudaErrorInsufficientDriver, "CUDA driver is missing or too old"),
    SEMBLAS_ERROR(cudaErrorDevicesUnavailable, "CUDA devices are busy or unavailable"),
    SEMBLAS_ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    SEMBLAS_ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
    SEMBLAS_ERROR(cudaErrorPeerAccessUnsupported, "peer access is not supported"),
    SEMBLAS_ERROR(cudaErrorOperatingSystem, "a copy failed (simulated fault)"),
    SEMBLAS_ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    SEMBLAS_ERROR(cudaErrorNotReady, "device not ready"),
    SEMBLAS_ERROR(cudaErrorIllegalAddress, "an illegal memory access (simulated fault)"),
    SEMBLAS_ERROR(cudaErrorLaunchOutOfResources, "a kernel failed (simulated fault)"),
    SEMBLAS_ERROR(cudaErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
    SEMBLAS_ERROR(cudaErrorUnknown, "unknown error")};

const ErrorText& text_of(cudaError_t error) {
  return *std::find_if(error_texts.begin(), error_texts.end() - 1,
                       [&](const ErrorText& each) { return each.error == error; });
}

/// The frame of a question about a device, which needs no context.
cudaError_t ask(int gpu, FunctionRef<void(const GpuProfile&)> answer) {
  return call(delay::query, [&](Machine& machine) {
    if (!machine.has_gpu(gpu)) return cudaErrorInvalidDevice;
    answer(machine.gpu(gpu).profile);
    return cudaSuccess;
  });
}

int attribute_of(const GpuProfile& profile, int gpu, cudaDeviceAttr attribute) {
  constexpr int mps_enabled = 133;  // Headers before CUDA 12.3 lack its name.
  if (attribute == mps_enabled) return profile.has_mps ? 1 : 0;
  switch (attribute) {
    case cudaDevAttrComputeMode:
      return profile.is_exclusive ? cudaComputeModeExclusiveProcess : cudaComputeModeDefault;
    case cudaDevAttrComputeCapabilityMajor:
      return profile.capability / 10;
    case cudaDevAttrComputeCapabilityMinor:
      return profile.capability % 10;
    case cudaDevAttrMultiProcessorCount:
      return profile.multiprocessors;
    case cudaDevAttrClockRate:
      return profile.clock_mhz * 1000;
    case cudaDevAttrMemoryClockRate:
      return profile.memory_clock_mhz * 1000;
    case cudaDevAttrGlobalMemoryBusWidth:
      return profile.bus_bits;
    case cudaDevAttrSingleToDoublePrecisionPerfRatio:
      return profile.single_double_ratio;
    case cudaDevAttrPageableMemoryAccessUsesHostPageTables:
      return profile.shares_page_tables ? 1 : 0;
    case cudaDevAttrPciDomainId:
      return pci_domain;
    case cudaDevAttrPciBusId:
      return gpu;
    default:
      breach(Rule::nothing_global,
             "device attribute " + std::to_string(attribute) + " is not simulated");
  }
}

bool can_be_peers(Machine& machine, int a, int b) {
  return a != b && machine.gpu(a).profile.peer > 0 && machine.gpu(b).profile.peer > 0;
}

CUresult get_context(CUcontext* context) {
  *context = this_thread().context;
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  this_thread().context = context;
  // The caller returns to its program. Left until a lazy result is touched, the arithmetic could
  // wait for the host library while that library's own threads wait for the result.
  if (Machine* machine = open_machine(); machine != nullptr && !machine->is_forked()) {
    const std::lock_guard lock(machine->mutex());
    machine->streams().run_ahead();
  }
  return CUDA_SUCCESS;
}

}  // namespace

cudaError_t cudaDriverGetVersion(int* version) {
  const Machine* machine = open_machine();
  const int error = machine != nullptr ? machine->profile().startup_error : 0;
  *version =
      error == cudaErrorStubLibrary || error == cudaErrorInsufficientDriver ? 0 : CUDA_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call(delay::query, [&](Machine& machine) {
    *count = machine.gpu_count();
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return call(0, [&](Machine& machine) {
    if (!machine.has_gpu(device)) return cudaErrorInvalidDevice;
    GpuState& gpu = machine.gpu(device);
    if (!gpu.is_started) {
      if (gpu.profile.is_exclusive && !gpu.profile.has_mps && gpu.profile.taken_bytes > 0) {
        return cudaErrorDevicesUnavailable;
      }
      if (gpu.free_bytes() < context_bytes) return cudaErrorMemoryAllocation;
      machine.charge(delay::start_context);
      gpu.used_bytes += context_bytes;
      gpu.is_started = true;
    }
    this_thread().context = &gpu.context;
    return machine.health(device);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return ask(device, [&](const GpuProfile& profile) {
    *properties = {};
    std::snprintf(properties->name, sizeof properties->name, "%s", profile.name.c_str());
    properties->totalGlobalMem = profile.memory_bytes;
    properties->major = profile.capability / 10;
    properties->minor = profile.capability % 10;
    properties->multiProcessorCount = profile.multiprocessors;
    properties->memoryBusWidth = profile.bus_bits;
    properties->pageableMemoryAccessUsesHostPageTables = profile.shares_page_tables ? 1 : 0;
    properties->pciDomainID = pci_domain;
    properties->pciBusID = device;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return ask(device,
             [&](const GpuProfile& profile) { *value = attribute_of(profile, device, attribute); });
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int device) {
  return ask(device, [&](const GpuProfile&) {
    std::snprintf(id, length, "%04X:%02X:00.0", pci_domain, device);
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return call(delay::query, [&](Machine& machine) {
    if (!machine.has_gpu(device) || !machine.has_gpu(peer)) return cudaErrorInvalidDevice;
    *can = can_be_peers(machine, device, peer) ? 1 : 0;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return call_on_gpu(__func__, delay::enable_peer, [&](Machine& machine, int gpu) {
    if (flags != 0) return cudaErrorInvalidValue;
    if (!machine.has_gpu(peer) || peer == gpu) return cudaErrorInvalidDevice;
    if (!can_be_peers(machine, gpu, peer)) return cudaErrorPeerAccessUnsupported;
    std::uint64_t& peers = machine.gpu(gpu).peers;
    // With some seeds the program has been there first.
    const bool was_on = (peers >> peer & 1) != 0 || machine.settings().simulate_seed % 4 == 2;
    peers |= std::uint64_t{1} << peer;
    return was_on ? cudaErrorPeerAccessAlreadyEnabled : cudaSuccess;
  });
}

cudaError_t cudaGetLastError() {
  const cudaError_t last = std::exchange(this_thread().last_error, cudaSuccess);
  const CUctx_st* context = this_thread().context;
  if (context == nullptr) return last;
  const cudaError_t lasting =
      call(0, [&](Machine& machine) { return machine.health(context->gpu); });
  this_thread().last_error = cudaSuccess;
  return lasting != cudaSuccess ? lasting : last;
}

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).text; }

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call(0, [&](Machine&) {
    std::swap(*mode, this_thread().capture_mode);
    return cudaSuccess;
  });
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* result) {
#else
cudaError_t cudaGetDriverEntryPoint(const char* symbol, void** function, unsigned long long,
                                    cudaDriverEntryPointQueryResult* result) {
#endif
  return call(delay::query, [&](Machine&) {
    const std::string_view name = symbol;
    *function = nullptr;
    if (name == "cuCtxGetCurrent") *function = reinterpret_cast<void*>(&get_context);
    if (name == "cuCtxSetCurrent") *function = reinterpret_cast<void*>(&set_context);
    if (result != nullptr) {
      *result =
          *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    }
    return cudaSuccess;
  });
}

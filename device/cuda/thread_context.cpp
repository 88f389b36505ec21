#include "device/cuda/thread_context.hpp"

#include "device/cuda/status.hpp"

namespace semblas::device::cuda {
namespace {

constexpr int none = -1;

/// The GPU that we have made current since the last save or restore.
thread_local int selected = none;

cudaError_t set_device(int ordinal) {
  if (selected == ordinal) return cudaSuccess;
  const cudaError_t status = cudaSetDevice(ordinal);
  selected = status == cudaSuccess ? ordinal : none;
  return status;
}

template <class Function>
void find_in_driver(const char* name, Function*& function) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, nullptr);
#endif
  check(status == cudaSuccess && address == nullptr ? cudaErrorSymbolNotFound : status,
        "find the driver's context functions");
  function = reinterpret_cast<Function*>(address);
}

}  // namespace

void select(int ordinal) { check(set_device(ordinal), "select the GPU"); }

bool try_select(int ordinal) noexcept { return succeeded(set_device(ordinal)); }

void select_any(int ordinal) {
  if (selected == none) select(ordinal);
}

ThreadContexts::ThreadContexts() {
  find_in_driver("cuCtxGetCurrent", get_current_);
  find_in_driver("cuCtxSetCurrent", set_current_);
}

Driver::ThreadState ThreadContexts::save() const noexcept {
  Driver::ThreadState state{.capture_mode = none};
  get_current_(&state.context);
  selected = none;
  return state;
}

void ThreadContexts::relax_capture(Driver::ThreadState& state) noexcept {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  if (state.capture_mode == none && succeeded(cudaThreadExchangeStreamCaptureMode(&mode))) {
    state.capture_mode = mode;
  }
}

void ThreadContexts::restore(Driver::ThreadState state) const noexcept {
  if (state.capture_mode != none) {
    auto mode = static_cast<cudaStreamCaptureMode>(state.capture_mode);
    succeeded(cudaThreadExchangeStreamCaptureMode(&mode));
  }
  set_current_(state.context);
  selected = none;
}

}  // namespace semblas::device::cuda

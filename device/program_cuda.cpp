#include "device/program_cuda.hpp"

#include <dlfcn.h>

#include "device/nvidia_driver.hpp"

namespace semblas::device {
namespace {

// Of CUdevice_attribute.
constexpr int pageable_memory_access = 88;
constexpr int uses_host_page_tables = 100;

bool is_active_with_hmm(void* driver, int gpu) {
  const auto has = [&](int attribute) {
    int value = 0;
    return call_driver(driver, "cuDeviceGetAttribute", &value, attribute, gpu) && value != 0;
  };
  unsigned flags = 0;
  int is_active = 0;
  return call_driver(driver, "cuDevicePrimaryCtxGetState", gpu, &flags, &is_active) &&
         is_active != 0 && has(pageable_memory_access) && !has(uses_host_page_tables);
}

}  // namespace

bool program_may_use_hmm() {
  void* const driver = dlopen(nvidia_driver, RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return false;
  bool may_use = false;
  // It fails past the last GPU, and at once if the program has not started CUDA.
  for (int ordinal = 0, gpu = 0; !may_use && call_driver(driver, "cuDeviceGet", &gpu, ordinal);
       ++ordinal) {
    may_use = is_active_with_hmm(driver, gpu);
  }
  dlclose(driver);
  return may_use;
}

}  // namespace semblas::device

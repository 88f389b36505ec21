#include "device/program_cuda.hpp"

#include <dlfcn.h>

namespace semblas::device {
namespace {

// Of CUdevice_attribute.
constexpr int pageable_memory_access = 88;
constexpr int uses_host_page_tables = 100;

/// Calls a function of the driver, and says whether it succeeded.
template <class... Arguments>
bool call(void* driver, const char* name, Arguments... arguments) {
  void* const function = dlsym(driver, name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

bool is_active_with_hmm(void* driver, int gpu) {
  const auto has = [&](int attribute) {
    int value = 0;
    return call(driver, "cuDeviceGetAttribute", &value, attribute, gpu) && value != 0;
  };
  unsigned flags = 0;
  int is_active = 0;
  return call(driver, "cuDevicePrimaryCtxGetState", gpu, &flags, &is_active) && is_active != 0 &&
         has(pageable_memory_access) && !has(uses_host_page_tables);
}

}  // namespace

bool program_may_use_hmm() {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return false;
  bool may_use = false;
  // It fails past the last GPU, and at once if the program has not started CUDA.
  for (int ordinal = 0, gpu = 0; !may_use && call(driver, "cuDeviceGet", &gpu, ordinal);
       ++ordinal) {
    may_use = is_active_with_hmm(driver, gpu);
  }
  dlclose(driver);
  return may_use;
}

}  // namespace semblas::device

// Finds and loads the device module: the only way from the library to CUDA.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <string>

#include "core/warning.hpp"
#include "device/driver.hpp"
#include "device/module.hpp"

namespace semblas::device {
namespace {

/// The folder of the library or program that holds this code, with links resolved.
std::string own_folder() {
  std::string path = "/proc/self/exe";
  std::array<char, PATH_MAX> buffer{};
  Dl_info symbol;
  void* object = nullptr;
  if (dladdr1(reinterpret_cast<void*>(&own_folder), &symbol, &object, RTLD_DL_LINKMAP) != 0) {
    const std::string name = static_cast<link_map*>(object)->l_name;
    // The name may be relative to a working directory that the program has left; the origin is not.
    if (!name.empty() && dlinfo(object, RTLD_DI_ORIGIN, buffer.data()) == 0) {
      path = std::string(buffer.data()) + '/' + name.substr(name.rfind('/') + 1);
    }
  }
  if (realpath(path.c_str(), buffer.data()) != nullptr) path = buffer.data();
  return path.substr(0, path.rfind('/'));
}

/// Returns whether the module could be loaded. It is never closed: CUDA leaves threads behind.
bool open_module(const std::string& path, const Settings& settings, const host::Library& host,
                 Opened& opened) {
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module != nullptr ? dlsym(module, "semblas_open_module") : nullptr;
  if (entry == nullptr) {
    const std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc.
    if (opened.no_gpu.empty()) {
      opened.no_gpu = cause.starts_with("libcu") ? "a CUDA library was not found: " + cause
                                                 : "cannot load a module: " + cause;
    }
    return false;
  }
  opened = {};
  reinterpret_cast<decltype(&semblas_open_module)>(entry)(settings, host, opened);
  return true;
}

Opened open_simulator(const Settings& settings, const host::Library& host) {
  Opened opened;
  const std::string path = find_module("sim");
  if (path.empty()) {
    opened.no_gpu = "libsemblas-sim.so is not installed near " + own_folder();
  } else if (open_module(path, settings, host, opened)) {
    return opened;
  }
  warn("SEMBLAS_SIMULATE: " + opened.no_gpu);
  return opened;
}

Opened open_cuda(const Settings& settings, const host::Library& host) {
  Opened opened;
  for (const char* name : {"cuda13", "cuda12"}) {
    const std::string path = find_module(name);
    if (path.empty() || !open_module(path, settings, host, opened)) continue;
    if (!opened.no_gpu.starts_with(driver_too_old)) return opened;
  }
  if (opened.no_gpu.empty()) opened.no_gpu = "no CUDA module is installed near " + own_folder();
  return opened;
}

}  // namespace

std::string find_module(const std::string& name) {
  const std::string folder = own_folder();
  for (const char* way : {"/semblas/", "/", "/../lib/semblas/"}) {
    std::string path = folder;
    path.append(way).append("libsemblas-").append(name).append(".so");
    if (access(path.c_str(), F_OK) == 0) return path;
  }
  return {};
}

Opened open_driver(const Settings& settings, const host::Library& host) {
  if (settings.gpus == 0) return {.no_gpu = "SEMBLAS_GPUS is 0"};
  return settings.simulate.empty() ? open_cuda(settings, host) : open_simulator(settings, host);
}

}  // namespace semblas::device

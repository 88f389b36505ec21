#include "host/object.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <limits>
#include <span>

#include "core/function_ref.hpp"

namespace semblas::host {
namespace {

AddressRange addresses_of(const dl_phdr_info& info) {
  AddressRange all{std::numeric_limits<Index>::max(), 0};
  for (const auto& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    const auto begin = static_cast<Index>(info.dlpi_addr + segment.p_vaddr);
    all.begin = std::min(all.begin, begin);
    all.end = std::max(all.end, begin + static_cast<Index>(segment.p_memsz));
  }
  return all;
}

/// `visit` runs under a lock of the loader's, so it must not call the loader.
void for_each_object(FunctionRef<void(const char*, AddressRange)> visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* context) {
        (*static_cast<decltype(visit)*>(context))(info->dlpi_name, addresses_of(*info));
        return 0;
      },
      &visit);
}

bool within(AddressRange range, const void* address) {
  return range.begin <= address_of(address) && address_of(address) < range.end;
}

/// OpenBLAS exports its internals, so a second build would run on the first one's kernel tables,
/// and crash. Other libraries keep the usual scope, in which they find the program's xerbla.
bool is_second_openblas(const std::string& file) {
  std::array<char, PATH_MAX> real{};
  const std::string path = realpath(file.c_str(), real.data()) != nullptr ? real.data() : file;
  return path.find("openblas", path.rfind('/') + 1) != std::string::npos &&
         dlsym(RTLD_DEFAULT, "blas_memory_alloc") != nullptr;
}

}  // namespace

bool Object::holds(const void* address) const { return within(addresses, address); }

void* Object::find(const std::string& symbol) const {
  if (path.empty()) return nullptr;
  void* const handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* const address = dlsym(handle, symbol.c_str());
  dlclose(handle);  // This also clears the error that the program's dlerror would otherwise see.
  return address;
}

void Object::pin() const {
  if (!path.empty()) dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

std::vector<Object> loaded_objects() {
  std::vector<Object> objects;
  for_each_object([&](const char* path, AddressRange range) { objects.push_back({path, range}); });
  return objects;
}

std::optional<Object> object_at(const void* address) {
  std::optional<Object> object;
  for_each_object([&](const char* path, AddressRange range) {
    if (within(range, address)) object = Object{path, range};
  });
  return object;
}

Index unload_count() {
  Index count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* result) {
        *static_cast<Index*>(result) = static_cast<Index>(info->dlpi_subs);
        return 1;
      },
      &count);
  return count;
}

std::optional<Object> load_object(const std::string& file, std::string& reason) {
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) {
    handle = dlopen(file.c_str(), RTLD_LAZY | (is_second_openblas(file) ? RTLD_DEEPBIND : 0));
  }
  link_map* map = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) {
    reason = dlerror();
    return std::nullopt;
  }
  return object_at(map->l_ld);
}

}  // namespace semblas::host

#include "cache/kernel/pins.hpp"

#include <dirent.h>
#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <memory>
#include <string>

#include "cache/kernel/proc_file.hpp"

namespace semblas::cache::kernel {
namespace {

/// How the names of their devices begin: shared memory, InfiniBand and EFA, Omni-Path, Slingshot
/// and Aries.
constexpr std::array<std::string_view, 6> fabric_devices{"knem", "xpmem", "infiniband",
                                                         "hfi1", "cxi",   "kgni"};

bool is_fabric_device(std::string_view name) {
  return std::ranges::any_of(fabric_devices,
                             [&](std::string_view device) { return name.starts_with(device); });
}

/// Shows `matches` the folder's descriptor and each name in it. True if the folder cannot be read.
bool any_in_folder(const char* path, FunctionRef<bool(int, const char*)> matches) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path), closedir);
  if (!folder) return true;
  while (true) {
    errno = 0;
    const dirent* const entry = readdir(folder.get());
    if (entry == nullptr) return errno != 0;
    if (entry->d_name[0] != '.' && matches(dirfd(folder.get()), entry->d_name)) return true;
  }
}

/// Shows `matches` each descriptor's number, and the start of the name of its file.
bool any_descriptor(FunctionRef<bool(const char*, std::string_view)> matches) {
  return any_in_folder("/proc/thread-self/fd", [&](int folder, const char* number) {
    std::array<char, 32> target{};
    const ssize_t length = readlinkat(folder, number, target.data(), target.size());
    return length > 0 && matches(number, std::string_view(target.data(), length));
  });
}

bool may_have_fixed_buffers() {
  return any_descriptor([](const char* number, std::string_view target) {
    if (target != "anon_inode:[io_uring]") return false;
    // A busy ring may leave the line out.
    return field_in((std::string("/proc/thread-self/fdinfo/") + number).c_str(), "UserBufs:") != 0;
  });
}

Index mlocked_kib() {
  Index total = 0;
  std::optional<Index> size;
  read_lines("/proc/thread-self/smaps", [&](std::string_view line) {
    read_field(line, "Size:", size);
    if (line.starts_with("VmFlags:") && line.find(" lo") < line.size()) total += size.value_or(0);
    return true;
  });
  return total;
}

}  // namespace

bool has_opened_fabric() {
  enum class Fabric : std::uint8_t { unknown, absent, present, opened };
  static constinit std::atomic<Fabric> fabric = Fabric::unknown;
  if (fabric == Fabric::unknown) {
    const auto is_device = [](int, const char* name) { return is_fabric_device(name); };
    fabric = any_in_folder("/dev", is_device) ? Fabric::present : Fabric::absent;
  }
  // Other ranks may keep what they were given after the descriptor is closed.
  if (fabric == Fabric::present && any_descriptor([](const char*, std::string_view target) {
        constexpr std::string_view devices = "/dev/";
        return target.starts_with(devices) && is_fabric_device(target.substr(devices.size()));
      })) {
    fabric = Fabric::opened;
  }
  return fabric == Fabric::opened;
}

bool PinTest::may_be_pinned() {
  if (has_opened_fabric()) return true;
  std::optional<Index> user;
  std::optional<Index> locked;
  std::optional<Index> pinned;
  std::optional<Index> capabilities;
  read_lines("/proc/thread-self/status", [&](std::string_view line) {
    read_field(line, "Uid:", user);
    read_field(line, "VmLck:", locked);
    read_field(line, "VmPin:", pinned);
    read_field(line, "CapPrm:", capabilities, 16);
    return !capabilities;
  });
  if (pinned != 0 || !locked || !is_only_mlock(*locked)) return true;

  // VmPin leaves out the buffers of a ring that was made with CAP_IPC_LOCK. Nobody else need pay
  // for a look at every descriptor.
  was_privileged_ =
      was_privileged_ || user == 0 || (capabilities.value_or(-1) & (1 << CAP_IPC_LOCK)) != 0;
  return was_privileged_ && may_have_fixed_buffers();
}

/// VmLck counts VFIO's pins, but also mlock, which hides no write. Telling them apart walks all
/// page tables, so it is done only when the figure has changed, and only a few times.
bool PinTest::is_only_mlock(Index locked_kib) {
  if (locked_kib == 0) mlocked_kib_ = 0;
  if (locked_kib != mlocked_kib_ && audits_left_ > 0) {
    --audits_left_;
    mlocked_kib_ = mlocked_kib();
  }
  return locked_kib == mlocked_kib_;
}

}  // namespace semblas::cache::kernel

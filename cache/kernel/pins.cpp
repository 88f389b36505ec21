#include "cache/kernel/pins.hpp"

#include <dirent.h>
#include <linux/capability.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string>

#include "cache/kernel/proc_file.hpp"

namespace semblas::cache::kernel {
namespace {

bool may_have_fixed_buffers() {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/thread-self/fd"), closedir);
  if (!folder) return true;
  constexpr std::string_view ring = "anon_inode:[io_uring]";
  std::array<char, ring.size()> target{};
  while (true) {
    errno = 0;
    const dirent* const entry = readdir(folder.get());
    if (entry == nullptr) return errno != 0;
    if (entry->d_name[0] == '.' ||
        readlinkat(dirfd(folder.get()), entry->d_name, target.data(), target.size()) !=
            std::ssize(target) ||
        std::string_view(target.data(), target.size()) != ring) {
      continue;
    }
    // A busy ring may leave the line out.
    const std::string path = std::string("/proc/thread-self/fdinfo/") + entry->d_name;
    if (field_in(path.c_str(), "UserBufs:") != 0) return true;
  }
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

bool PinTest::may_be_pinned() {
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

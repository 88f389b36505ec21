#include "cache/kernel/sandbox.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <csignal>
#include <cstddef>
#include <vector>

#include "cache/kernel/proc_file.hpp"
#include "cache/kernel/requests.hpp"

namespace semblas::cache::kernel {
namespace {

/// Before Linux 5.16, a process that a filter killed took all that shared its memory with it.
bool child_dies_alone() {
  utsname system{};
  if (uname(&system) != 0) return false;
  std::string_view release = system.release;
  const Index major = take_number(release).value_or(0);
  if (release.starts_with('.')) release.remove_prefix(1);
  return major > 5 || (major == 5 && take_number(release) >= 16);
}

/// Runs on our memory while our thread is suspended. Sets the flag if it survives.
__attribute__((no_sanitize("address", "thread"))) int try_the_calls(void* is_allowed) {
  // A limit of 1 stops core files, and unlike 0 it also stops dumps to a pipe.
  const rlimit no_core{1, 1};
  syscall(SYS_prlimit64, 0, RLIMIT_CORE, &no_core, nullptr);
  // A filter may judge an ioctl by its code.
  for (const Word code : {Handshake::code, Register::code, Unregister::code, WriteProtect::code,
                          Scan::code, MappingQuery::code}) {
    syscall(SYS_ioctl, -1, code, nullptr);
  }
  const long faults = syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | user_mode_only);
  *static_cast<bool*>(is_allowed) = faults >= 0 && syscall(SYS_close, faults) == 0;
  return 0;
}

}  // namespace

bool sandbox_allows_tracking() {
  if (field_in("/proc/thread-self/status", "Seccomp:").value_or(0) == 0) return true;
  if (!child_dies_alone()) return false;

  // Sharing memory spares copying the page tables of a large program. With all signals blocked,
  // none of the program's handlers runs in the child, not even for the filter's SIGSYS.
  std::vector<std::max_align_t> stack(2048);
  bool is_allowed = false;
  sigset_t all;
  sigset_t old_mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old_mask);
  const pid_t child = clone(try_the_calls, stack.data() + stack.size(),
                            CLONE_VM | CLONE_VFORK | CLONE_FILES, &is_allowed);
  if (child > 0) syscall(SYS_wait4, child, nullptr, __WCLONE, nullptr);
  pthread_sigmask(SIG_SETMASK, &old_mask, nullptr);
  return is_allowed;
}

}  // namespace semblas::cache::kernel

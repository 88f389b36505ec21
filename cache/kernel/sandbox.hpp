// Finds out whether a seccomp filter lets us track writes, without being killed for asking.
#pragma once

namespace semblas::cache::kernel {

/// Under a filter, a child tries the calls. It raises no SIGCHLD, runs no fork handler, is not seen
/// by `wait`, and leaves no core file.
bool sandbox_allows_tracking();

}  // namespace semblas::cache::kernel

// Finds out whether a device or the kernel may write the program's memory past its page tables.
#pragma once

#include "core/scalar.hpp"

namespace semblas::cache::kernel {

/// Whether the process has opened one of the drivers by which MPI lets other ranks reach its
/// memory. Some count their pins nowhere (KNEM, XPMEM), and some cannot wait for a page that is
/// missing (XPMEM, RDMA's on-demand paging). Costs nothing on a machine that has none of them.
bool has_opened_fabric();

/// Sees those, what is counted for the process (RDMA, VFIO) and io_uring's fixed buffers. CUDA's
/// driver counts its pins nowhere, so they must be asked about separately, and our staging ring is
/// not seen.
class PinTest {
 public:
  /// True in any doubt.
  bool may_be_pinned();

 private:
  bool is_only_mlock(Index locked_kib);

  Index mlocked_kib_ = 0;
  int audits_left_ = 16;
  bool was_privileged_ = false;
};

}  // namespace semblas::cache::kernel

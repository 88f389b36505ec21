// Finds out whether a device or the kernel may write the program's memory past its page tables.
#pragma once

#include "core/scalar.hpp"

namespace semblas::cache::kernel {

/// Sees what is counted for the process (RDMA, VFIO) and io_uring's fixed buffers. CUDA's driver
/// counts its pins nowhere, so they must be asked about separately, and our staging ring is not
/// seen.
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

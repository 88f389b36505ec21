// Which GPU the calling thread's CUDA calls go to: ours while we work, and afterwards the
// program's.
#pragma once

#include "device/driver.hpp"

namespace semblas::device::cuda {

/// Makes a GPU current, unless it already is. With none current, the runtime would start GPU 0 at
/// almost any call, whether or not that one is ours.
void select(int ordinal);
bool try_select(int ordinal) noexcept;
/// For calls that work across GPUs: selects this one only if none of ours is current.
void select_any(int ordinal);

/// Saves and restores the program's state. cudaSetDevice cannot restore it: a thread may have no
/// context, or one that is not a primary context.
class ThreadContexts {
 public:
  /// CUDA must have found its driver.
  ThreadContexts();

  /// Scopes may nest.
  Driver::ThreadState save() const noexcept;
  void restore(Driver::ThreadState state) const noexcept;
  /// Between the two, once a GPU is selected: lets us work while the program captures a graph.
  static void relax_capture(Driver::ThreadState& state) noexcept;

 private:
  int (*get_current_)(void** context) = nullptr;
  int (*set_current_)(void* context) = nullptr;
};

}  // namespace semblas::device::cuda

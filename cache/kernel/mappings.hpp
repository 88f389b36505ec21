// Asks the kernel how the address space is laid out. Nothing here allocates.
#pragma once

#include "core/function_ref.hpp"
#include "core/range.hpp"

namespace semblas::cache::kernel {

/// Not /proc/self, which stops answering once the main thread has exited.
inline constexpr const char* maps_path = "/proc/thread-self/maps";
inline constexpr const char* memory_path = "/proc/thread-self/mem";

/// One line of the maps file.
struct Mapping {
  AddressRange range;
  int protection = 0;  ///< PROT_READ and so on.
  bool is_private_anonymous = false;
};

/// Shows `visit` the whole mappings under `pages`, in order. Tells whether they cover all of
/// `pages` and `visit` returned true for each; it stops as soon as that cannot be.
/// `maps` is a descriptor of the maps file, for kernels that answer queries on it, or -1.
bool for_each_mapping(int maps, AddressRange pages, FunctionRef<bool(const Mapping&)> visit);

/// Registered mappings do not merge with their neighbours, and a process may have only so many.
class MappingBudget {
 public:
  /// False while the process has half of vm.max_map_count. Counts only now and then.
  bool allows_another();

 private:
  Index until_next_count_ = 0;
  bool has_room_ = false;
};

}  // namespace semblas::cache::kernel

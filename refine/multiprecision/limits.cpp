#include "refine/multiprecision/limits.hpp"

#include <unistd.h>

#include <cmath>

namespace semblas::mp {

void require_memory(double bytes, std::string_view purpose, Cause cause) {
  const double installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (bytes <= installed) return;
  const auto in_mib = [](double size) { return std::to_string(std::llround(size / 0x1p20)); };
  throw Refusal(cause, std::string(purpose) + " would take " + in_mib(bytes) +
                           " MiB of memory, and this machine has " + in_mib(installed));
}

}  // namespace semblas::mp

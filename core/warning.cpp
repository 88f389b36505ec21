#include "core/warning.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>

namespace semblas {

void warn(std::string_view message) {
  std::string line = "semblas: " + std::string(message);
  // Messages quote what users typed, which must neither break the line nor steer a terminal.
  std::replace_if(
      line.begin(), line.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  line += '\n';
  const int saved_errno = errno;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
  errno = saved_errno;
}

}  // namespace semblas

#include "device/system_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string_view>

namespace semblas::device {

std::string first_line(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  std::array<char, 4096> buffer;
  const ssize_t length = read(file, buffer.data(), buffer.size());
  close(file);
  const std::string_view text(buffer.data(), length > 0 ? length : 0);
  return std::string(text.substr(0, text.find('\n')));
}

}  // namespace semblas::device

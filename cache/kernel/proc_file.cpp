#include "cache/kernel/proc_file.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>

#include "cache/kernel/descriptor.hpp"

namespace semblas::cache::kernel {

bool read_lines(const char* path, FunctionRef<bool(std::string_view)> visit) {
  constexpr std::size_t longest_line = 256;
  const BriefDescriptor file = open_to_read(path);
  if (!file.is_open()) return false;
  std::array<char, 4096> buffer;
  std::size_t held = 0;  // The start of a line that the last read left unfinished.
  while (true) {
    const long count = syscall(SYS_read, file.number(), &buffer[held], buffer.size() - held);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return count == 0;
    std::string_view text(buffer.data(), held + static_cast<std::size_t>(count));
    for (std::size_t end = text.find('\n'); end < text.size(); end = text.find('\n')) {
      if (!visit(text.substr(0, std::min(end, longest_line)))) return true;
      text.remove_prefix(end + 1);
    }
    held = std::min(text.size(), longest_line);
    std::memmove(buffer.data(), text.data(), held);
  }
}

std::optional<Index> take_number(std::string_view& text, int base) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  Index number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (result.ec != std::errc{}) return {};
  text.remove_prefix(static_cast<std::size_t>(result.ptr - text.data()));
  return number;
}

void read_field(std::string_view line, std::string_view key, std::optional<Index>& value,
                int base) {
  if (!line.starts_with(key)) return;
  line.remove_prefix(key.size());
  value = take_number(line, base);
}

std::optional<Index> field_in(const char* path, std::string_view key) {
  std::optional<Index> value;
  read_lines(path, [&](std::string_view line) {
    read_field(line, key, value);
    return !value;
  });
  return value;
}

}  // namespace semblas::cache::kernel

#include "device/system_file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <memory>

namespace semblas::device {

std::string whole_file(const std::string& path) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  std::array<char, 4096> buffer;
  for (ssize_t length = 0; (length = read(file, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), length);
  }
  close(file);
  return text;
}

std::string first_line(const std::string& path) {
  const std::string text = whole_file(path);
  return text.substr(0, text.find('\n'));
}

std::vector<int> numbers_in_folder(const std::string& path) {
  std::vector<int> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is ours alone.
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const long number = std::strtol(entry->d_name, nullptr, 10);
    if (number > 0) numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

}  // namespace semblas::device

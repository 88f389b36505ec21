// Reads the small text files of /sys.
#pragma once

#include <string>

namespace semblas::device {

/// The first line of a file, or nothing if it cannot be read.
std::string first_line(const std::string& path);

}  // namespace semblas::device

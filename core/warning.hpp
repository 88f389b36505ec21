// The library's one way of speaking unasked.
#pragma once

#include <string_view>

namespace semblas {

/// Writes "semblas: MESSAGE" as one line, in one write, to standard error.
void warn(std::string_view message);

}  // namespace semblas

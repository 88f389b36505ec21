// JSON for code that writes it piece by piece.
#pragma once

#include <string>
#include <string_view>

namespace semblas {

/// Quoted and escaped. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace semblas

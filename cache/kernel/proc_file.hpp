// Reads the text files of /proc. It never allocates, since allocators call our mremap.
#pragma once

#include <optional>
#include <string_view>

#include "core/function_ref.hpp"
#include "core/scalar.hpp"

namespace semblas::cache::kernel {

/// Shows `visit` each line, cut short if it is very long, until that returns false. Tells whether
/// the reading went without error.
bool read_lines(const char* path, FunctionRef<bool(std::string_view)> visit);

/// Takes blanks and a number off the front of `text`.
std::optional<Index> take_number(std::string_view& text, int base = 10);

/// Sets `value` if `line` is `key` followed by a number.
void read_field(std::string_view line, std::string_view key, std::optional<Index>& value,
                int base = 10);

/// The number on the first line that has one after `key`.
std::optional<Index> field_in(const char* path, std::string_view key);

}  // namespace semblas::cache::kernel

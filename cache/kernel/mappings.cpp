#include "cache/kernel/mappings.hpp"

#include <sys/mman.h>

#include <cerrno>

#include "cache/kernel/proc_file.hpp"
#include "cache/kernel/requests.hpp"

namespace semblas::cache::kernel {
namespace {

/// "7f00-7f80 rw-p 00000000 00:00 0   [name]"
std::optional<Mapping> parse_mapping(std::string_view line) {
  const auto take = [&](int base) {
    const std::optional<Index> number = take_number(line, base);
    if (!line.empty()) line.remove_prefix(1);
    return number;
  };
  const std::optional<Index> begin = take(16);
  const std::optional<Index> end = take(16);
  if (!begin || !end || line.size() < 4) return {};
  const std::string_view access = line.substr(0, 4);
  line.remove_prefix(4);
  const bool has_offset_and_device = take(16) && take(16) && take(16);
  const bool is_anonymous = has_offset_and_device && take(10) == 0;
  return Mapping{{*begin, *end},
                 (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
                     (access[2] == 'x' ? PROT_EXEC : 0),
                 is_anonymous && access[3] == 'p'};
}

bool for_each_listed_mapping(AddressRange pages, FunctionRef<bool(const Mapping&)> visit) {
  read_lines(maps_path, [&](std::string_view line) {
    const std::optional<Mapping> mapping = parse_mapping(line);
    if (!mapping || mapping->range.begin > pages.begin) return false;
    if (mapping->range.end <= pages.begin) return true;
    if (!visit(*mapping)) return false;
    pages.begin = mapping->range.end;
    return !pages.empty();
  });
  return pages.empty();
}

}  // namespace

bool for_each_mapping(int maps, AddressRange pages, FunctionRef<bool(const Mapping&)> visit) {
  while (!pages.empty()) {
    MappingQuery query{.address = static_cast<Word>(pages.begin)};
    // Linux has the query since 6.11. ENOENT is its answer for a hole.
    if (ask(maps, query) != 0) return errno != ENOENT && for_each_listed_mapping(pages, visit);
    const Mapping mapping{{static_cast<Index>(query.start), static_cast<Index>(query.end)},
                          static_cast<int>(query.flags & mapping_protection),
                          query.inode == 0 && (query.flags & mapping_is_shared) == 0};
    if (!visit(mapping)) return false;
    pages.begin = mapping.range.end;
  }
  return true;
}

bool MappingBudget::allows_another() {
  if (--until_next_count_ < 0) {
    Index count = 0;
    const bool is_counted = read_lines(maps_path, [&](std::string_view) { return ++count > 0; });
    has_room_ =
        is_counted && count < field_in("/proc/sys/vm/max_map_count", "").value_or(65530) / 2;
    until_next_count_ = 64 + count / 16;  // So that counting costs each call a few lines.
  }
  return has_room_;
}

}  // namespace semblas::cache::kernel

// A report as one HTML page, which runs no script and fetches nothing.
#pragma once

#include "tools/command/report_reader.hpp"
#include "tools/command/timeline.hpp"

namespace semblas::command {

std::string page_of(const MergedReport& report, const std::vector<Timeline>& timelines);

}  // namespace semblas::command

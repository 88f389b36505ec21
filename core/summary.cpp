// The report for people.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/host_reason_names.hpp"
#include "core/report.hpp"
#include "core/warning.hpp"

namespace semblas {
namespace {

using Routine = RoutineStatistics;
using Table = std::vector<std::vector<std::string>>;
using Lines = std::vector<std::string>;

std::string scaled(double value, double step, const std::array<const char*, 6>& units) {
  std::size_t unit = 0;
  for (; value >= step && unit + 1 < units.size(); ++unit) value /= step;
  return fmt::format("{:.{}f} {}", value, unit > 0 && value < 99.95 ? 1 : 0, units[unit]);
}

std::string size(Index bytes) {
  if (bytes == 0) return "-";
  return scaled(static_cast<double>(bytes), 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB"});
}

std::string work(double flops) {
  return scaled(flops, 1000, {"flop", "kflop", "Mflop", "Gflop", "Tflop", "Pflop"});
}

std::string duration(double seconds) {
  if (seconds == 0) return "-";
  if (seconds < 1e-3) return fmt::format("{:.0f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

/// The first column is set to the left and the others to the right.
void add_table(Lines& lines, const Table& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t j = 0; j < row.size(); ++j) widths[j] = std::max(widths[j], row[j].size());
  }
  lines.emplace_back();
  for (const auto& row : table) {
    std::string line = fmt::format("  {:<{}}", row[0], widths[0]);
    for (std::size_t j = 1; j < row.size(); ++j) line += fmt::format("  {:>{}}", row[j], widths[j]);
    lines.push_back(line);
  }
}

void add_heading(Lines& lines, const Statistics& counted, const Setup& setup) {
  const double flops = counted.total(&Routine::flops);
  const double share = flops > 0 ? counted.total(&Routine::offloaded_flops) / flops : 0;
  lines.push_back(fmt::format("semblas: {} (process {}): {} of {} calls offloaded, {:.1f}% of {}",
                              program_invocation_short_name, getpid(),
                              counted.total(&Routine::offloaded_calls),
                              counted.total(&Routine::calls), 100 * share, work(flops)));
  if (!setup.simulated.empty()) {
    lines.push_back("  Simulated " + setup.simulated + ": GPU times are modelled, not measured.");
  }
  if (!setup.no_gpu.empty()) lines.push_back("  No GPU: " + setup.no_gpu);
  if (counted.device_errors > 0) {
    lines.push_back(fmt::format("  GPU errors: {}", counted.device_errors.load()));
  }
  if (counted.devices().empty()) return;
  lines.push_back(fmt::format("  Offloaded work {}, start-up {}{}; tracking {}, write-back {}.",
                              duration(counted.offload_seconds), duration(counted.startup_seconds),
                              setup.simulated.empty() ? "" : " (modelled)", setup.tracking,
                              setup.writeback));
}

void add_routines(Lines& lines, const Statistics& counted, bool is_modelled) {
  auto routines = counted.called_routines();
  // Other threads may still be counting, so the order comes from one reading.
  std::vector<std::pair<double, std::size_t>> order;
  for (const Routine* r : routines) order.emplace_back(-r->flops, order.size());
  std::sort(order.begin(), order.end());

  Table table{{"routine", "calls", "offloaded", "work", "CPU time",
               is_modelled ? "GPU (modelled)" : "GPU time", "sent", "reused", "returned"}};
  for (const auto& place : order) {
    const Routine& r = *routines[place.second];
    table.push_back({r.name, std::to_string(r.calls), std::to_string(r.offloaded_calls),
                     work(r.flops), duration(r.host_seconds), duration(r.offload_seconds),
                     size(r.bytes_to_device), size(r.bytes_reused), size(r.bytes_to_host)});
  }
  add_table(lines, table);
}

void add_devices(Lines& lines, const Statistics& counted, bool is_modelled) {
  Table table{{is_modelled ? "GPU (modelled)" : "GPU", "work", "peak memory", "compute", "copy in",
               "copy out"}};
  for (const DeviceStatistics* d : counted.devices()) {
    table.push_back({fmt::format("{} {}", d->id, d->name), work(d->flops), size(d->peak_bytes),
                     duration(d->compute_seconds), duration(d->copy_in_seconds),
                     duration(d->copy_out_seconds)});
  }
  if (table.size() > 1) add_table(lines, table);
}

void add_reasons(Lines& lines, const Statistics& counted) {
  Table table{{"kept on the CPU", "calls"}};
  for (const HostReasonName& name : host_reason_names) {
    const Index count = counted.total_on_host(name.reason);
    if (count > 0) table.push_back({name.words, std::to_string(count)});
  }
  if (table.size() > 1) add_table(lines, table);
}

}  // namespace

std::string report_summary(const Statistics& counted, const Setup& setup) {
  Lines lines;
  add_heading(lines, counted, setup);
  add_routines(lines, counted, !setup.simulated.empty());
  add_devices(lines, counted, !setup.simulated.empty());
  add_reasons(lines, counted);
  std::string text;
  for (const std::string& line : lines) text += printable_line(line);
  return text;
}

}  // namespace semblas

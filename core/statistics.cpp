#include "core/statistics.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace semblas {
namespace {

/// Ready before any constructor runs, and still there after every destructor.
union Lasting {
  constexpr Lasting() : statistics() {}
  ~Lasting() {}  // NOLINT(modernize-use-equals-default): a defaulted one would be deleted.
  Statistics statistics;
};
constinit Lasting lasting;
pid_t counting_process = 0;

[[gnu::constructor]] void follow_forks() {
  counting_process = getpid();
  pthread_atfork(nullptr, nullptr, [] {
    counting_process = getpid();
    statistics().reset();
  });
}

}  // namespace

RoutineStatistics& Statistics::routine(std::string_view name) {
  return routines_.find_or_add([&](const RoutineStatistics& r) { return r.name == name; },
                               [&](RoutineStatistics& r) { r.name = name; });
}

DeviceStatistics& Statistics::add_device(int id, std::string name) {
  return devices_.find_or_add([](const DeviceStatistics&) { return false; },
                              [&](DeviceStatistics& device) {
                                device.id = id;
                                device.name = std::move(name);
                              });
}

void Statistics::set(std::string Setup::*field, std::string value) {
  Finding& finding =
      findings_.find_or_add([&](const Finding& f) { return f.field == field && f.value == value; },
                            [&](Finding& f) {
                              f.field = field;
                              f.value = value;
                            });
  finding.stamp = ++last_stamp_;
}

std::vector<const RoutineStatistics*> Statistics::called_routines() const {
  std::vector<const RoutineStatistics*> called;
  routines_.for_each([&](const RoutineStatistics& routine) {
    if (routine.calls > 0) called.push_back(&routine);
  });
  std::sort(called.begin(), called.end(), [](auto* a, auto* b) { return a->name < b->name; });
  return called;
}

std::vector<const DeviceStatistics*> Statistics::devices() const {
  std::vector<const DeviceStatistics*> all;
  devices_.for_each([&](const DeviceStatistics& device) { all.insert(all.begin(), &device); });
  return all;
}

Setup Statistics::setup() const {
  std::vector<std::pair<Index, const Finding*>> history;
  findings_.for_each(
      [&](const Finding& finding) { history.emplace_back(finding.stamp, &finding); });
  std::sort(history.begin(), history.end());
  Setup result;
  for (const auto& [stamp, finding] : history) result.*finding->field = finding->value;
  return result;
}

Index Statistics::total_on_host(HostReason reason) const {
  Index sum = 0;
  routines_.for_each([&](const RoutineStatistics& routine) {
    sum += routine.on_host[static_cast<std::size_t>(reason)];
  });
  return sum;
}

void Statistics::reset() {
  routines_.for_each([](RoutineStatistics& routine) {
    for (const auto& field : routine_counters) routine.*field.member = 0;
    for (const auto& field : routine_flops) routine.*field.member = 0;
    for (const auto& field : routine_times) routine.*field.member = 0;
    for (Counter& count : routine.on_host) count = 0;
  });
  devices_.for_each([](DeviceStatistics& device) {
    device.flops = device.compute_seconds = device.copy_in_seconds = device.copy_out_seconds = 0;
    device.peak_bytes = 0;
  });
  offload_seconds = startup_seconds = 0;
  device_errors = 0;
}

Statistics& statistics() { return lasting.statistics; }

bool statistics_are_our_own() { return counting_process == getpid(); }

}  // namespace semblas

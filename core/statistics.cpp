#include "core/statistics.hpp"

#include <utility>

namespace semblas {

RoutineStatistics& Statistics::routine(std::string_view name) {
  const std::lock_guard lock(mutex_);
  return routines_[std::string(name)];
}

DeviceStatistics& Statistics::add_device(int id, std::string name) {
  const std::lock_guard lock(mutex_);
  DeviceStatistics& device = devices_.emplace_back();
  device.id = id;
  device.name = std::move(name);
  return device;
}

void Statistics::set(std::string Setup::*field, std::string value) {
  const std::lock_guard lock(mutex_);
  setup_.*field = std::move(value);
}

Statistics& statistics() {
  static auto* const instance = new Statistics;
  return *instance;
}

}  // namespace semblas

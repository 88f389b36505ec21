// All that needs the JSON library, which is slow to compile.
#include "core/json.hpp"

#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/host_reason_names.hpp"
#include "core/report.hpp"

namespace semblas {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json flop_count(double flops) {
  return std::abs(flops) < 0x1p63 ? Json(static_cast<Index>(std::round(flops))) : Json(flops);
}

/// The counters of one routine or of all, whichever `value` reads.
template <class Value>
Json counters(const Value& value) {
  Json json;
  for (const auto& field : routine_counters) json[field.key] = value(field.member);
  for (const auto& field : routine_flops) json[field.key] = flop_count(value(field.member));
  for (const auto& field : routine_times) json[field.key] = value(field.member);
  return json;
}

Json totals_json(const Statistics& counted) {
  Json json = counters([&](auto member) { return counted.total(member); });
  json["offload_seconds"] = counted.offload_seconds.load();
  json["startup_seconds"] = counted.startup_seconds.load();
  json["device_errors"] = counted.device_errors.load();
  return json;
}

Json routine_json(const RoutineStatistics& routine) {
  Json json = counters([&](auto member) { return (routine.*member).load(); });
  for (const HostReasonName& name : host_reason_names) {
    const Index count = routine.on_host[static_cast<std::size_t>(name.reason)];
    if (count > 0 || name.reason == HostReason::too_small) json["on_host"][name.key] = count;
  }
  return json;
}

Json device_json(const DeviceStatistics& device) {
  Json json;
  json["id"] = device.id;
  json["name"] = device.name;
  json["flops"] = flop_count(device.flops);
  json["peak_bytes"] = device.peak_bytes.load();
  json["compute_seconds"] = device.compute_seconds.load();
  json["copy_in_seconds"] = device.copy_in_seconds.load();
  json["copy_out_seconds"] = device.copy_out_seconds.load();
  return json;
}

}  // namespace

std::string json_string(std::string_view text) { return text_of(Json(text)); }

std::string report_json(const Statistics& counted, const Setup& setup) {
  Json json;
  json["schema"] = 1;
  json["program"] = std::string(program_invocation_short_name);
  json["process"] = getpid();
  json["simulated"] = text_or_null(setup.simulated);
  json["tracking"] = setup.tracking;
  json["writeback"] = setup.writeback;
  json["no_gpu"] = text_or_null(setup.no_gpu);
  json["totals"] = totals_json(counted);
  Json& routines = json["routines"] = Json::object();
  for (const auto* routine : counted.called_routines()) {
    routines[routine->name] = routine_json(*routine);
  }
  Json& devices = json["devices"] = Json::array();
  for (const auto* device : counted.devices()) devices.push_back(device_json(*device));
  return text_of(json) + "\n";
}

}  // namespace semblas

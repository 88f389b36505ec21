#include "bench/machine.hpp"

#include <fstream>

#include "device/cores.hpp"

namespace semblas::bench {
namespace {

/// A built-in name, or a file that changes its host.
std::string profile_of(const Machine& machine) {
  if (machine.cores == 0 && machine.core_copy_rate == 0) return machine.profile;
  const device::HostRates usual;
  const int cores = machine.cores > 0 ? machine.cores : 16;
  const double copy = machine.core_copy_rate > 0 ? machine.core_copy_rate : usual.copy;
  std::string path = scratch_path(machine.profile + "-" + std::to_string(cores) + "-" +
                                  std::to_string(copy) + ".json");
  std::ofstream(path) << R"({"base": ")" << machine.profile << R"(", "host": {"cores": )" << cores
                      << R"(, "core_copy_gbs": )" << 1e-9 * copy << "}}";
  return path;
}

}  // namespace

std::string Machine::case_name(const std::string& study, const std::string& rest) const {
  const std::string where = (cores > 0 ? std::to_string(cores) + "_cores/" : "") + study + "/";
  if (kind == Kind::modelled) return "modelled/" + where + profile + "/" + rest;
  return (kind == Kind::measured ? "measured/" : "rehearsed/") + where + rest;
}

Contender Machine::contender(EngineKind engine) const {
  if (kind != Kind::modelled) return {.engine = {engine}, .cores = cores};
  return {.engine = {engine},
          .environment = {{"SEMBLAS_SIMULATE", profile_of(*this)},
                          {"SEMBLAS_SIMULATE_ARITHMETIC", "0"},
                          {"SEMBLAS_GPUS", std::to_string(gpus)},
                          {"SEMBLAS_WRITEBACK", "eager"},
                          {"OPENBLAS_NUM_THREADS", "1"}}};
}

Contender Machine::semblas(const std::string& offload) const {
  Contender contender = this->contender(EngineKind::semblas);
  contender.environment["LD_PRELOAD"] = "libsemblas.so";  // By this program's run path.
  contender.environment["SEMBLAS_OFFLOAD"] = offload;
  contender.environment["SEMBLAS_START"] = "eager";
  if (cores > 0) {
    contender.environment["SEMBLAS_TRACKING"] = "hash";
    contender.environment["SEMBLAS_WRITEBACK"] = "eager";
  }
  if (kind == Kind::modelled) contender.environment["SEMBLAS_REPORT"] = scratch_path("report.json");
  return contender;
}

Contender Machine::timed_semblas(const std::string& offload) const {
  Contender contender = semblas(offload);
  contender.environment["SEMBLAS_REPORT"] = scratch_path("report.json");
  return contender;
}

Contender Machine::resident_cublas() const { return contender(EngineKind::resident); }

}  // namespace semblas::bench

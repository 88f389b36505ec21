#include "bench/machine.hpp"

namespace semblas::bench {
namespace {

Contender contender_on(const Machine& machine, EngineKind kind) {
  if (machine.kind != Machine::Kind::modelled) return {.engine = {kind}};
  return {.engine = {kind},
          .environment = {{"SEMBLAS_SIMULATE", machine.profile},
                          {"SEMBLAS_SIMULATE_ARITHMETIC", "0"},
                          {"SEMBLAS_GPUS", std::to_string(machine.gpus)},
                          {"SEMBLAS_WRITEBACK", "eager"},
                          {"OPENBLAS_NUM_THREADS", "1"}}};
}

}  // namespace

std::string Machine::case_name(const std::string& study, const std::string& rest) const {
  if (kind == Kind::modelled) return "modelled/" + study + "/" + profile + "/" + rest;
  return (kind == Kind::measured ? "measured/" : "rehearsed/") + study + "/" + rest;
}

Contender Machine::semblas(const std::string& offload) const {
  Contender contender = contender_on(*this, EngineKind::semblas);
  contender.environment["LD_PRELOAD"] = "libsemblas.so";  // By this program's run path.
  contender.environment["SEMBLAS_OFFLOAD"] = offload;
  contender.environment["SEMBLAS_START"] = "eager";
  if (kind == Kind::modelled) contender.environment["SEMBLAS_REPORT"] = scratch_path("report.json");
  return contender;
}

Contender Machine::timed_semblas(const std::string& offload) const {
  Contender contender = semblas(offload);
  contender.environment["SEMBLAS_REPORT"] = scratch_path("report.json");
  return contender;
}

Contender Machine::resident_cublas() const { return contender_on(*this, EngineKind::resident); }

}  // namespace semblas::bench

#include "bench/rivals.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <limits>
#include <map>
#include <set>
#include <stdexcept>

namespace semblas::bench {
namespace {

std::string host_library_path() {
  Dl_info info{};
  if (dladdr(dlsym(RTLD_DEFAULT, "dgemm_"), &info) == 0) throw std::runtime_error("no host BLAS");
  return info.dli_fname;
}

int lines_with(const std::string& path, const char* text) {
  std::ifstream file(path);
  int count = 0;
  for (std::string line; std::getline(file, line);) count += line.find(text) != line.npos ? 1 : 0;
  return count;
}

Outcome run_nvblas(const Machine& machine, const Setting& setting, const Workload& workload,
                   bool traces) {
  const std::string log = scratch_path("nvblas.log");
  const std::string configuration = scratch_path("nvblas.conf");
  std::remove(log.c_str());
  std::ofstream(configuration)
      << "NVBLAS_LOGFILE " << log << "\nNVBLAS_CPU_BLAS_LIB " << host_library_path()
      << "\nNVBLAS_GPU_LIST ALL\n"
      << (setting.tile > 0 ? "NVBLAS_TILE_DIM " + std::to_string(setting.tile) + "\n" : "")
      << (setting.memory == Memory::autopin ? "NVBLAS_AUTOPIN_MEM_ENABLED\n" : "")
      << (traces ? "NVBLAS_TRACE_LOG_ENABLED\n" : "");
  const Outcome outcome = measure(
      {.engine = {EngineKind::linked, setting.memory},
       .environment = {{"LD_PRELOAD", SEMBLAS_NVBLAS}, {"NVBLAS_CONFIG_FILE", configuration}},
       .cores = machine.cores},
      workload);
  if (lines_with(log, "failed with error") > 0)
    throw std::runtime_error("NVBLAS's GPU call failed");
  return outcome;
}

/// By its own trace of a run that is not timed. It keeps small products on the CPU.
bool nvblas_uses_gpu(Index n) {
  Workload workload = square(n, Pattern::cold);
  workload.repetitions = 1;
  run_nvblas({}, {}, workload, true);
  const std::string log = scratch_path("nvblas.log");
  if (lines_with(log, "dgemm[cpu]") > 0) return false;
  if (lines_with(log, "dgemm[gpu]") == 0) throw std::runtime_error("no call reached NVBLAS");
  return true;
}

}  // namespace

std::string Setting::name() const {
  constexpr std::array names{"pageable", "autopin", "pinned"};
  return "tile " + std::to_string(tile) + " " + names[static_cast<int>(memory)];
}

std::vector<Rival> rivals_on(Case& run, const Machine& machine, Index n) {
  const bool is_real = machine.kind == Machine::Kind::measured;
  const auto xt = [=](const Setting& setting, const Workload& workload) {
    Contender contender = machine.contender(is_real ? EngineKind::xt : EngineKind::tiled);
    contender.engine.memory = setting.memory;
    contender.engine.tile = setting.tile;
    return measure(contender, workload);
  };
  const auto nvblas = [=](const Setting& setting, const Workload& workload) {
    return run_nvblas(machine, setting, workload, false);
  };
  if (!is_real) return {{"tiled", xt}};
  if (nvblas_uses_gpu(n)) return {{"xt", xt}, {"nvblas", nvblas}};
  run.remark("NVBLAS stays on the CPU");
  return {{"xt", xt}};
}

double time_rival(Case& run, const Rival& rival, const char* suffix, const Setting& setting,
                  const Workload& workload) {
  const double seconds = rival.run(setting, workload).median.seconds;
  run.show(rival.label + suffix + "_ms", 1e3 * seconds);
  return seconds;
}

/// Halving the tile doubles the traffic, so the sweep goes down until that clearly hurts. A setting
/// that fails, as a tile too large for the GPU may, is named and passed over.
Setting best_setting(Case& run, const Rival& rival, Workload workload,
                     std::initializer_list<Memory> memories) {
  const Index n = std::max({workload.m, workload.n, workload.k});
  workload.repetitions = n < 4096 ? 5 : 1;
  std::map<double, Setting> by_seconds;
  for (const Memory memory : memories) {
    double least_seconds = std::numeric_limits<double>::max() / 2;
    for (const Index tile : std::set<Index, std::greater<>>{1024, 2048, 4096, 8192, n / 4, n}) {
      if (tile > n) continue;
      const Setting setting{static_cast<int>(tile), memory};
      try {
        const double seconds = rival.run(setting, workload).median.seconds;
        by_seconds[seconds] = setting;
        if (seconds > 1.5 * least_seconds) break;
        least_seconds = std::min(least_seconds, seconds);
      } catch (const std::runtime_error& error) {
        run.remark(rival.label + " fails at " + setting.name() + ": " + error.what());
      }
    }
  }
  if (by_seconds.empty()) throw std::runtime_error(rival.label + " fails at every tile");
  const Setting best = by_seconds.begin()->second;
  run.remark(rival.label + " is best at " + best.name());
  return best;
}

}  // namespace semblas::bench

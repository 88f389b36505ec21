// dgemm from host memory: semblas against the CPU, NVIDIA's host-memory libraries and the ceiling.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <limits>
#include <map>
#include <set>
#include <stdexcept>

#include "bench/machine.hpp"

namespace semblas::bench {
namespace {

constexpr Index headline_order = 8192;
constexpr Target cold_speed{"cold dgemm, speed over the best of NVBLAS and cuBLASXt",
                            Target::at_least, 2};
constexpr Target resident_speed{
    "dgemm of resident inputs, speed over the best of NVBLAS and cuBLASXt", Target::at_least, 4};

struct Setting {
  int tile = 0;  ///< 0 is the library's default.
  Memory memory = Memory::pageable;

  std::string name() const {
    constexpr std::array names{"pageable", "autopin", "pinned"};
    return "tile " + std::to_string(tile) + " " + names[static_cast<int>(memory)];
  }
};

Outcome run_xt(const Setting& setting, const Workload& workload) {
  return measure({.engine = {EngineKind::xt, setting.memory, setting.tile}}, workload);
}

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

Outcome run_nvblas(const Setting& setting, const Workload& workload, bool traces) {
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
       .environment = {{"LD_PRELOAD", SEMBLAS_NVBLAS}, {"NVBLAS_CONFIG_FILE", configuration}}},
      workload);
  if (lines_with(log, "failed with error") > 0)
    throw std::runtime_error("NVBLAS's GPU call failed");
  return outcome;
}

Outcome run_untraced_nvblas(const Setting& setting, const Workload& workload) {
  return run_nvblas(setting, workload, false);
}

/// By its own trace of a run that is not timed. It keeps small products on the CPU.
bool nvblas_uses_gpu(Index n) {
  Workload workload = square(n, Pattern::cold);
  workload.repetitions = 1;
  run_nvblas({}, workload, true);
  const std::string log = scratch_path("nvblas.log");
  if (lines_with(log, "dgemm[cpu]") > 0) return false;
  if (lines_with(log, "dgemm[gpu]") == 0) throw std::runtime_error("no call reached NVBLAS");
  return true;
}

/// A library that keeps nothing between calls, so that resident inputs gain it nothing.
struct Peer {
  std::string label;
  Outcome (*run)(const Setting&, const Workload&);
};

std::vector<Peer> peers_on_gpu(Case& run, Index n) {
  if (nvblas_uses_gpu(n)) return {{"xt", run_xt}, {"nvblas", run_untraced_nvblas}};
  run.remark("NVBLAS stays on the CPU");
  return {{"xt", run_xt}};
}

double time_peer(Case& run, const Peer& peer, const char* suffix, const Setting& setting,
                 const Workload& workload) {
  const double seconds = peer.run(setting, workload).median.seconds;
  run.show(peer.label + suffix + "_ms", 1e3 * seconds);
  return seconds;
}

/// Halving the tile doubles the traffic, so the sweep goes down until that clearly hurts. A setting
/// that fails, as a tile too large for the GPU may, is named and passed over.
Setting best_setting(Case& run, const Peer& peer, Index n, std::initializer_list<Memory> memories) {
  Workload workload = square(n, Pattern::cold);
  workload.repetitions = n < 4096 ? 5 : 1;
  std::map<double, Setting> by_seconds;
  for (const Memory memory : memories) {
    double least_seconds = std::numeric_limits<double>::max() / 2;
    for (const Index tile : std::set<Index, std::greater<>>{1024, 2048, 4096, 8192, n / 4, n}) {
      if (tile > n) continue;
      const Setting setting{static_cast<int>(tile), memory};
      try {
        const double seconds = peer.run(setting, workload).median.seconds;
        by_seconds[seconds] = setting;
        if (seconds > 1.5 * least_seconds) break;
        least_seconds = std::min(least_seconds, seconds);
      } catch (const std::runtime_error& error) {
        run.remark(peer.label + " fails at " + setting.name() + ": " + error.what());
      }
    }
  }
  if (by_seconds.empty()) throw std::runtime_error(peer.label + " fails at every tile");
  const Setting best = by_seconds.begin()->second;
  run.remark(peer.label + " is best at " + best.name());
  return best;
}

Outcome time_semblas(Case& run, const std::string& label, const Contender& contender,
                     const Workload& workload) {
  const Outcome outcome = run.measure(label, contender, workload);
  if (outcome.median.offloaded_calls == 0) run.remark(label + " stays on the CPU");
  return outcome;
}

double compare_from_pageable(Case& run, const Machine& machine, Index n) {
  const Workload one = square(n, Pattern::cold);
  const Workload again = square(n, Pattern::resident);
  const Workload chain = square(n, Pattern::chain);
  const Outcome cold = time_semblas(run, "semblas_cold", machine.semblas("auto"), one);
  const Outcome resident = time_semblas(run, "semblas_resident", machine.semblas("auto"), again);
  time_semblas(run, "semblas_chain", machine.semblas("auto"), chain);
  run.measure("cublas_resident", machine.resident_cublas(), again);
  run.measure("host",
              machine.kind == Machine::Kind::modelled ? machine.semblas("never") : Contender{},
              one);
  if (machine.kind != Machine::Kind::measured) return cold.median.seconds;

  run.show("semblas_first_ms", 1e3 * cold.first_seconds);
  run.measure("copying", {.engine = {EngineKind::copying}}, one);
  run.measure("copying_chain", {.engine = {EngineKind::copying}}, chain);
  double best_seconds = std::numeric_limits<double>::max();
  for (const Peer& peer : peers_on_gpu(run, n)) {
    const Setting best = best_setting(run, peer, n, {Memory::pageable, Memory::autopin});
    best_seconds = std::min({best_seconds, time_peer(run, peer, "", best, one),
                             time_peer(run, peer, "_default", {}, one)});
    time_peer(run, peer, "_chain", best, chain);
  }
  if (n == headline_order) {
    run.judge(cold_speed, best_seconds / cold.median.seconds);
    run.judge(resident_speed, best_seconds / resident.median.seconds);
  }
  return cold.median.seconds;
}

double compare_from_pinned(Case& run, const Machine& machine, Index n) {
  const Workload one = square(n, Pattern::cold);
  run.measure("copying", {.engine = {EngineKind::copying, Memory::pinned}}, one);
  for (const Peer& peer : peers_on_gpu(run, n)) {
    time_peer(run, peer, "", best_setting(run, peer, n, {Memory::pinned}), one);
  }
  Contender ours = machine.semblas("auto");
  ours.engine.memory = Memory::pinned;
  time_semblas(run, "semblas_resident", ours, square(n, Pattern::resident));
  return time_semblas(run, "semblas_cold", ours, one).median.seconds;
}

}  // namespace

void add_gemm_cases(const Machine& machine) {
  for (Index n = machine.scaled(512); n <= machine.scaled(16384); n *= 2) {
    add_case(machine.case_name("gemm", std::to_string(n) + "/pageable"),
             [=](Case& run) { return compare_from_pageable(run, machine, n); });
    if (machine.kind != Machine::Kind::measured) continue;
    add_case(machine.case_name("gemm", std::to_string(n) + "/pinned"),
             [=](Case& run) { return compare_from_pinned(run, machine, n); });
  }
}

}  // namespace semblas::bench

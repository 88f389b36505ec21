// What the host pays for each call: to issue a resident one, and to decide that one stays.
#include <stdexcept>

#include "bench/host/rig.hpp"
#include "bench/machine.hpp"
#include "blas/level3.hpp"

namespace semblas::bench {
namespace {

constexpr Target issuing_time{
    "a resident call but for its check and its result, the simulator's time included, in "
    "microseconds",
    Target::at_most, 30};
constexpr Target staying_time{"a call that stays, time over the host's alone", Target::at_most,
                              1.05};

constexpr int calls_in_round = 50;

struct Operands {
  Operands(Index m, Index n, Index k) : a(m, k), b(k, n), c(m, n) {}
  BlasCall product() const { return {.a = a.view(), .b = b.view(), .c = c.view()}; }

  HostMatrix a;
  HostMatrix b;
  HostMatrix c;
};

/// Of one call, but for its staging and checking.
double own_seconds(HostRig& rig, const BlasCall& call, bool is_offloaded) {
  double least = std::numeric_limits<double>::max();
  for (int round = 0; round < 10; ++round) {
    const double begin_seconds = wall_seconds() - rig.working_seconds();
    for (int i = 0; i < calls_in_round; ++i) {
      if (rig.run(call) == is_offloaded || round == 0) continue;
      throw std::runtime_error("the call did not run where the case needs it");
    }
    least = std::min(least, wall_seconds() - rig.working_seconds() - begin_seconds);
  }
  return least / calls_in_round;
}

double time_issuing(Case& run, const Operands& operands) {
  HostRig rig({}, 16);
  const double seconds = own_seconds(rig, operands.product(), true);
  run.show("us", 1e6 * seconds);
  run.judge(issuing_time, 1e6 * seconds);
  return seconds;
}

/// Against the time that the model gives 16 cores, which is the hardest to keep up with.
double time_staying(Case& run, const Operands& operands) {
  HostRig rig({}, 16);
  const BlasCall call = operands.product();
  const double seconds = own_seconds(rig, call, false);
  const double host_seconds =
      rig.runtime().model.host_seconds(blas::Level3(call, host::default_library()).host_work());
  run.show("us", 1e6 * seconds);
  run.show("modelled_host_us", 1e6 * host_seconds);
  run.judge(staying_time, 1 + seconds / host_seconds);
  return seconds;
}

void add(const char* study, double (*time)(Case&, const Operands&), Index m, Index n, Index k) {
  add_case("cpu/" + std::string(study) + "/" + std::to_string(m) + "x" + std::to_string(n) + "x" +
               std::to_string(k),
           [=](Case& run) { return time(run, Operands(m, n, k)); });
}

}  // namespace

void add_host_call_cases() {
  add("issuing", time_issuing, 512, 512, 512);
  add("issuing", time_issuing, 1024, 1024, 1024);
  add("issuing", time_issuing, 4096, 1, 4096);
  add("issuing", time_issuing, 4096, 128, 4096);
  add("staying", time_staying, 128, 128, 128);
  add("staying", time_staying, 256, 256, 256);
  add("staying", time_staying, 512, 1, 512);
  add("staying", time_staying, 1024, 1, 1024);
  add("staying", time_staying, 1024, 1024, 8);
  add("staying", time_staying, 2048, 2048, 8);
}

}  // namespace semblas::bench

// dsgesv against our own dgesv, modelled. It runs in this process, on runtimes of its own.
#include <array>

#include "bench/machine.hpp"
#include "tests/support/conditioned.hpp"

namespace semblas::bench {
namespace {

constexpr Index headline_order = 16384;
/// The steps are counted at this order, with real arithmetic.
constexpr Index counted_order = 1024;
constexpr Target speed{"dsgesv on an RTX 4090, speed over our dgesv", Target::at_least, 5};

double compare(Case& run, const std::string& profile, Index n, int digits) {
  constexpr std::array names{"FP32", "TF32", "FP16"};
  const test::MixedModel model =
      test::model_mixed(profile.c_str(), n, counted_order, std::pow(10, digits));
  run.remark(std::string(names[static_cast<std::size_t>(model.precision)]) + " updates" +
             (model.outcome.factorizations > 1 ? ", then FP32" : ""));
  run.show("solves", static_cast<double>(model.outcome.solves));
  run.show("dsgesv_ms", 1e3 * model.dsgesv_seconds);
  run.show("dgesv_ms", 1e3 * model.dgesv_seconds);
  if (profile == "rtx4090" && n == headline_order) {
    run.judge(speed, model.dgesv_seconds / model.dsgesv_seconds);
  }
  return model.dsgesv_seconds;
}

}  // namespace

void add_mixed_cases() {
  for (const char* profile : {"h100", "a100", "rtx4090"}) {
    for (const Index n : {headline_order, 2 * headline_order}) {
      for (const int digits : {2, 5}) {
        const std::string rest = std::to_string(n) + "/1e" + std::to_string(digits);
        add_case(model_of(profile).case_name("mixed", rest),
                 [=](Case& run) { return compare(run, profile, n, digits); });
      }
    }
  }
}

}  // namespace semblas::bench

#include "blas/level3.hpp"

#include <gtest/gtest.h>

#include "tests/support/forms.hpp"
#include "tests/support/runtime.hpp"

namespace semblas::blas {
namespace {

using test::Problem;
using test::TestRuntime;

constexpr std::array elements{Element::s, Element::d, Element::c, Element::z};

/// Every form gives the host's exact result, leaves NaN where it must not write, and is offloaded.
void check_all_forms(const Settings& settings, Element element, Index m, Index n, Index k) {
  TestRuntime runtime(settings);
  const std::vector<BlasCall> forms = test::all_forms(element);
  for (const BlasCall& form : forms) {
    const Problem problem(form, element, m, n, k);
    runtime.run(problem.call);
    ASSERT_EQ(problem.wrong_elements(), 0) << test::describe(problem.call);
  }
  const RoutineStatistics& counters = runtime.counters();
  EXPECT_EQ(counters.offloaded_calls, std::ssize(forms));
  EXPECT_NEAR(counters.offloaded_flops, counters.flops, 1e-9 * counters.flops);
}

TEST(Level3, EveryFormInOneLaunch) {
  for (const Element element : elements) check_all_forms(test::always(), element, 13, 10, 7);
}

TEST(Level3, EveryFormInRaggedTilesOnSeveralGpus) {
  for (const int gpus : {1, 2, 3, 8}) {
    Settings settings = test::always(gpus);
    settings.tile = 4;
    settings.simulate_seed = gpus;
    check_all_forms(settings, elements[gpus % 4], 13, 10, 9);
  }
}

TEST(Level3, EveryFormWhereCutsMissTheDiagonalBlocks) {
  check_all_forms(test::always(6), Element::z, 37, 29, 11);
}

TEST(Level3, EveryFormOfOrderOne) { check_all_forms(test::always(2), Element::z, 1, 1, 1); }

TEST(Level3, EveryFormOutOfCore) {
  for (const int gpus : {1, 2}) {
    Settings settings = test::always(gpus);
    settings.memory.bytes = 24 << 10;
    check_all_forms(settings, gpus == 1 ? Element::d : Element::c, 61, 53, 47);
  }
}

TEST(Level3, OnlyTheReferencedTriangleIsSent) {
  constexpr Index n = 1024;
  TestRuntime runtime(test::always());
  const Problem problem({.kernel = Kernel::trmm}, Element::s, n, 1, 0);
  // Transfers are rectangles, an eighth of the order wide.
  EXPECT_LE(runtime.uploads_of(problem.call), (n * n * 9 / 16 + n) * 4);
  EXPECT_EQ(problem.wrong_elements(), 0);
}

TEST(Level3, ResultThatOverlapsAnInputIsLeftToTheHost) {
  TestRuntime runtime(test::always());
  Problem problem({}, Element::d, 8, 8, 8);
  problem.call.c = problem.a;
  bool was_forwarded = false;
  runtime.run(Level3(problem.call, host::default_library()), [&] { was_forwarded = true; });
  EXPECT_TRUE(was_forwarded);
  EXPECT_EQ(runtime.on_host(HostReason::unsupported), 1);
}

TEST(Level3, CheckPassesRoundingAndCatchesOneWrongElement) {
  for (const BlasCall& form : test::all_forms(Element::z)) {
    const Problem problem(form, Element::z, 13, 10, 7);
    const auto error = Level3(problem.call, host::default_library()).prepare_check();
    host::default_library().run(problem.call);
    const AnyScalar right = test::get(problem.c, 5, 5);
    test::set(problem.c, 5, 5, right * (1 + 0x1p-52));
    EXPECT_LE(error(), 1) << test::describe(problem.call);
    test::set(problem.c, 5, 5, right + 1e-7);
    EXPECT_GT(error(), 1) << test::describe(problem.call);
    test::set(problem.c, 5, 5, test::nan);
    EXPECT_GT(error(), 1) << test::describe(problem.call);
  }
}

}  // namespace
}  // namespace semblas::blas

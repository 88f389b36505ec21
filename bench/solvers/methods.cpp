#include <cmath>
#include <cstdio>

#include "bench/solvers/studies.hpp"

namespace semblas::mp {
namespace {

struct Point {
  Index order = 128;
  Index closeness = 8;
  Index bits = 256;
  bool in_hardware = false;
};

/// Adds a trial of each method, at `position` or else at lg of the condition number.
void run_all(Sweep& sweep, Point point, Index position, Clock clock) {
  const ExactMatrix a = random_matrix(point.order, point.order, point.closeness);
  const ExactMatrix b = random_matrix(point.order, 1);
  for (std::size_t k = 0; k < method_names.size(); ++k) {
    const Request request{static_cast<Method>(k), point.bits, point.in_hardware};
    if (point.in_hardware && request.method == Method::cascade_reference) continue;
    const Costs costs = calibrate(point.order, clock);  // Each time, as a busy machine drifts.
    Solution solution;
    const double measured = clock.seconds([&] { solution = solve(a, b, request, no_progress); });
    const double predicted = predict_seconds(
        costs, {point.order, solution.condition_bits, solution.matrix_bits}, request);
    const FloatMatrix& own = request.method == Method::cascade ? solution.x : solution.unfinished;
    const double correct = -solution.lg_error_of(own.rounded(point.in_hardware ? 53 : own.bits()));
    sweep.trials.push_back({request.method,
                            static_cast<double>(position != 0 ? position : solution.condition_bits),
                            correct, predicted, measured});
    std::printf(
        "| %4ld | %3ld | %6s | %-17s | %4ld | %4.0f | %3ld | %ld | %7.1f | %7.1f | %.2f |\n",
        point.order, solution.condition_bits,
        point.in_hardware ? "double" : std::to_string(point.bits).c_str(), method_names[k].data(),
        solution.precisions.factor, std::floor(correct), solution.iterations,
        solution.finishing_steps, 1e3 * predicted, 1e3 * measured, measured / predicted);
    (void)std::fflush(stdout);
  }
}

}  // namespace

std::vector<Sweep> compare_methods(Clock clock) {
  std::puts(
      "| n | lg κ | target | method | factor bits | correct bits | iterations | finishing | "
      "predicted ms | measured ms | ratio |\n"
      "|--:|--:|--:|---|--:|--:|--:|--:|--:|--:|--:|");
  std::vector<Sweep> sweeps{{"Time by size, for 256 bits", "n"},
                            {"Time by condition, n = 128, 256 bits", "lg κ"},
                            {"Time by target, n = 128", "bits"},
                            {"Correct bits in double, n = 256", "lg κ", true}};
  for (const Index order : {64, 128, 192, 320}) run_all(sweeps[0], {.order = order}, order, clock);
  for (const Index closeness : {8, 24, 60, 140})
    run_all(sweeps[1], {.closeness = closeness}, 0, clock);
  for (const Index bits : {64, 256, 1024, 2048}) run_all(sweeps[2], {.bits = bits}, bits, clock);
  for (const Index closeness : {0, 8, 16, 24}) {
    run_all(sweeps[3], {.order = 256, .closeness = closeness, .bits = 53, .in_hardware = true}, 0,
            clock);
  }
  return sweeps;
}

}  // namespace semblas::mp

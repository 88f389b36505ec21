#include "refine/multiprecision/solver.hpp"

#include <cmath>

#include "refine/multiprecision/cascade.hpp"
#include "refine/multiprecision/classical.hpp"

namespace semblas::mp {
namespace {

Attempt attempt(System& system, const Inverse& inverse, const Request& request, Index bits,
                Progress progress) {
  const Index n = system.order();
  switch (request.method) {
    case Method::cascade:
      return {zero_block(n, std::ssize(system.right_side())), {inverse.bits(), bits, 0}};
    case Method::cascade_reference:
      return run_published_cascade(system, cascade_schedule(n, inverse.condition_bits(), bits),
                                   progress);
    default:
      return refine_classically(
          system, request.method,
          request.in_hardware ? hardware_precisions(request.method)
                              : precisions_for(request.method, n, inverse.condition_bits(), bits),
          progress);
  }
}

}  // namespace

Solution solve(const ExactMatrix& a, const ExactMatrix& b, const Request& request,
               Progress progress) {
  if (request.bits < 1 || request.bits > limits::target_bits) {
    throw Refusal(Cause::bad_input, "the target must be from 1 to " +
                                        std::to_string(limits::target_bits) + " bits, not " +
                                        std::to_string(request.bits));
  }
  const Index bits = request.bits + guard_bits + 1;  // Half of the error is left for unscaling.
  progress("slicing", 0);
  System system(a, b);
  // The solution passes through about eight forms of its own size.
  require_memory(static_cast<double>(system.order() * std::ssize(system.right_side())) *
                     static_cast<double>(bits),
                 "a solution of this many bits", Cause::bad_input);
  system.slices(bits + 64);
  const Inverse inverse(system, progress);
  auto [y, precisions, iterations] = attempt(system, inverse, request, bits, progress);

  Solution solution{.is_complex = system.is_complex(),
                    .bits = request.bits,
                    .precisions = precisions,
                    .iterations = iterations,
                    .condition_bits = inverse.condition_bits(),
                    .matrix_bits = system.fraction_bits()};
  if (request.method == Method::cascade) {
    solution.iterations =
        std::max<Index>(refine_until_certified(system, inverse, bits, y, progress) - 1, 0);
  } else {
    solution.unfinished = system.unscale(y, bits + 4);
    solution.finishing_steps = refine_until_certified(system, inverse, bits, y, progress);
  }
  solution.x = system.unscale(y, bits + 4);
  return solution;
}

double Solution::lg_error_of(const FloatMatrix& near) const {
  // With e = 2^-(bits + guard_bits) and d = max|near - x| / max|x|, it is at most d (1 + e) + e.
  const FloatMatrix scratch(4, 1, 64);
  const mpfr_ptr worst = scratch(0);
  const mpfr_ptr size = scratch(1);
  const mpfr_ptr term = scratch(2);
  const mpfr_ptr proven = scratch(3);
  mpfr_set_si_2exp(proven, 1, -bits - guard_bits, MPFR_RNDU);
  for (Index j = 0; j < x.cols(); ++j) {
    mpfr_set_zero(size, 1);
    for (Index i = 0; i < x.rows(); ++i) {
      if (mpfr_cmpabs(x(i, j), size) > 0) mpfr_abs(size, x(i, j), MPFR_RNDZ);
    }
    if (mpfr_zero_p(size) && near.top(j) == minus_infinity) continue;
    for (Index i = 0; i < x.rows(); ++i) {
      mpfr_sub(term, near(i, j), x(i, j), MPFR_RNDA);
      mpfr_abs(term, term, MPFR_RNDU);
      mpfr_div(term, term, size, MPFR_RNDU);
      mpfr_fma(term, term, proven, term, MPFR_RNDU);
      mpfr_add(term, term, proven, MPFR_RNDU);
      mpfr_max(worst, worst, term, MPFR_RNDU);
    }
  }
  mpfr_log2(worst, worst, MPFR_RNDU);
  // The modulus of an error is at most sqrt(2) times its larger part.
  if (is_complex) mpfr_add_d(worst, worst, 0.5, MPFR_RNDU);
  return mpfr_get_d(worst, MPFR_RNDU);
}

}  // namespace semblas::mp

#include <cmath>
#include <cstdio>

#include "bench/solvers/studies.hpp"

// After MPFR's header, for the conversions.
#include <arb_mat.h>

namespace semblas::mp {
namespace {

Dense<double> to_doubles(const ExactMatrix& matrix) {
  Dense<double> result(matrix.rows(), matrix.cols());
  for (Index j = 0; j < matrix.cols(); ++j) {
    for (Index i = 0; i < matrix.rows(); ++i) {
      result(i, j) = std::ldexp(static_cast<double>(matrix(i, j).word), matrix(i, j).twos);
    }
  }
  return result;
}

class ArbMatrix {
 public:
  explicit ArbMatrix(const Dense<double>& values) {
    arb_mat_init(matrix_, values.rows(), values.cols());
    for (Index j = 0; j < values.cols(); ++j) {
      for (Index i = 0; i < values.rows(); ++i)
        arb_set_d(arb_mat_entry(matrix_, i, j), values(i, j));
    }
  }
  ArbMatrix(const ArbMatrix&) = delete;
  ArbMatrix& operator=(const ArbMatrix&) = delete;
  ~ArbMatrix() { arb_mat_clear(matrix_); }
  arb_mat_struct* get() { return matrix_; }

 private:
  arb_mat_t matrix_;
};

/// Double factors and MPFR residuals, until a correction is below the target.
FloatMatrix refine_plainly(const Dense<double>& a, const Dense<double>& b, Index bits) {
  const Index n = a.rows();
  const Index working = bits + 64;
  const DenseLu<double> lu(a.copy());
  const FloatMatrix matrix(n, n, 53);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) mpfr_set_d(matrix(i, j), a(i, j), MPFR_RNDN);
  }
  FloatMatrix x(n, 1, working);
  for (;;) {
    FloatMatrix r = FloatMatrix::from_doubles(b.all(), 0).rounded(working);
    subtract_product(r, matrix, x);
    Dense<double> scaled = r.to_doubles(r.top());
    lu.solve(scaled);
    const FloatMatrix d = FloatMatrix::from_doubles(scaled.all(), r.top());
    add(x, d);
    if (d.top() <= x.top() - bits) return x;
  }
}

}  // namespace

bool compare_peers(Index order, Index bits, Clock clock) {
  const ExactMatrix a = random_matrix(order, order);
  const ExactMatrix b = random_matrix(order, 1);
  const Request request{.bits = bits};
  Solution solution;
  const double ours = clock.seconds([&] { solution = solve(a, b, request, no_progress); });
  const double predicted = predict_seconds(
      calibrate(order, clock), {order, solution.condition_bits, solution.matrix_bits}, request);

  const Dense<double> a_doubles = to_doubles(a);
  const Dense<double> b_doubles = to_doubles(b);
  FloatMatrix x;
  const double plain = clock.seconds([&] { x = refine_plainly(a_doubles, b_doubles, bits); });
  const double plain_bits = -solution.lg_error_of(x);

  ArbMatrix arb_a(a_doubles);
  ArbMatrix arb_b(b_doubles);
  ArbMatrix arb_x(b_doubles);
  const double arb =
      clock.seconds([&] { arb_mat_approx_solve(arb_x.get(), arb_a.get(), arb_b.get(), bits); });
  for (Index i = 0; i < order; ++i)
    arf_get_mpfr(x(i), arb_midref(arb_mat_entry(arb_x.get(), i, 0)), MPFR_RNDN);
  const double arb_bits = -solution.lg_error_of(x);

  std::printf("| %ld | %ld | %.3f | %.3f | %.2f | %.1f | %.2f | %.1f | %.0f |\n", order, bits, ours,
              predicted, plain, plain / ours, arb, arb / ours, std::floor(arb_bits));
  (void)std::fflush(stdout);
  return plain_bits >= static_cast<double>(bits) &&
         arb_bits >= static_cast<double>(bits - solution.condition_bits - 8);
}

}  // namespace semblas::mp

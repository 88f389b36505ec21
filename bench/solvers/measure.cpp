#include "bench/solvers/measure.hpp"

#include <cmath>
#include <map>

#include "refine/multiprecision/system.hpp"

namespace semblas::mp {
namespace {

/// With every bit random.
FloatMatrix random_floats(Index rows, Index cols, Index bits) {
  static gmp_randclass source(gmp_randinit_mt);
  Column number{{0}, -bits};
  return {rows, cols, bits, [&](Index, Index) {
            number.integers[0] = source.get_z_bits(bits + 1) - (mpz_class(1) << bits);
            return number[0];
          }};
}

double time_multiply_add(Index entry_bits, Index bits, Clock clock) {
  constexpr Index n = 48;
  const FloatMatrix a = random_floats(n, n, entry_bits);
  if (entry_bits == bits) {
    return clock.seconds([&] { (void)FloatLu(a.rounded(bits), no_progress); }) / (n * n * n / 3.0);
  }
  const FloatMatrix x = random_floats(n, 1, bits);
  FloatMatrix y = random_floats(n, 1, bits);
  return clock.seconds([&] { subtract_product(y, a, x); }) / (n * n);
}

}  // namespace

double Clock::seconds(FunctionRef<void()> work) const {
  const auto now = [&] {
    timespec time{};
    clock_gettime(id, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  double least = HUGE_VAL;
  double total = 0;
  for (int run = 0; run < 5 && total < 1; ++run) {
    const double start = now();
    work();
    const double taken = now() - start;
    least = std::min(least, taken);
    total += taken;
  }
  return least;
}

ExactMatrix random_matrix(Index rows, Index cols, Index closeness) {
  gmp_randclass source(gmp_randinit_mt);
  source.seed(rows + cols);
  const auto random = [&](Index bits) {
    return mpz_class(source.get_z_bits(bits + 1) - (mpz_class(1) << bits));
  };
  const Index bits = std::max<Index>(52, closeness + 12);
  const Index pairs = closeness > 0 ? cols / 2 : 0;
  ExactMatrix matrix(rows, cols, false);
  for (Index j = 0; j < cols - pairs; ++j) {
    for (Index i = 0; i < rows; ++i) {
      mpz_class entry = random(bits);
      if (j < pairs) {
        mpz_class near = entry + random(bits - closeness * (j + 1) / pairs);
        matrix(i, cols - 1 - j) = matrix.make(near.get_mpz_t(), -bits, 0);
      }
      matrix(i, j) = matrix.make(entry.get_mpz_t(), -bits, 0);
    }
  }
  return matrix;
}

Costs calibrate(Index order, Clock clock) {
  const ExactMatrix a = random_matrix(order, order);
  const ExactMatrix b = random_matrix(order, 1);
  System system(a, b);
  const Dense<double> f = system.slices(64).to_doubles();
  const auto product_with = [&](Index cols) {
    const Dense<double> right(order, cols);
    std::copy_n(f.data(), order * cols, right.data());
    Dense<double> result(order, cols);
    return clock.seconds([&] { multiply(f, right, result); });
  };

  Costs costs;
  costs.single_lu = clock.seconds([&] { (void)DenseLu<float>(f.copy<float>()); });
  costs.double_lu = clock.seconds([&] { (void)DenseLu<double>(f.copy()); });
  costs.inversion =
      clock.seconds([&] { (void)DenseLu<double>(f.copy()).invert(); }) - costs.double_lu;
  costs.product = product_with(order);
  costs.pass = product_with(1);
  costs.thin_product = product_with(3);
  costs.sweep = clock.seconds([&] { (void)largest(f.copy().all()); });
  costs.scaling = clock.seconds([&] { (void)System(a, b); });
  const Index width = matrix_slice_bits(order);
  costs.slicing = (clock.seconds([&] { System(a, b).slices(2 * width); }) - costs.scaling) / 2;

  constexpr Index count = 4096;
  Block sum{random_floats(count, 1, 64).fixed()};
  costs.integer = clock.seconds([&] { add(sum, Block(sum)); }) / (2 * count);
  // On a matrix so small that the products themselves cost next to nothing.
  constexpr Index small = 16;
  constexpr Index depth = 8;
  const Index long_bits = depth * matrix_slice_bits(small);
  const Block columns(64, random_floats(small, 1, long_bits - 64).fixed());
  const SlicedMatrix sliced(Block(small, columns[0]), -long_bits);
  costs.digit = clock.seconds([&] { (void)sliced.times(columns); }) /
                (small * 64 * (depth + 2) * (2 * depth + 2));

  costs.multiply_add = [clock, known = std::map<std::pair<Index, Index>, double>()](
                           Index entry_bits, Index bits) mutable {
    double& seconds = known[{entry_bits, bits}];
    if (seconds == 0) seconds = time_multiply_add(entry_bits, bits, clock);
    return seconds;
  };
  return costs;
}

}  // namespace semblas::mp

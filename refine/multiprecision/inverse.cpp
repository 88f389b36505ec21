#include "refine/multiprecision/inverse.hpp"

#include <cmath>
#include <random>

#include "refine/multiprecision/singularity.hpp"

namespace semblas::mp {
namespace {

/// Bounds one rounding in any mode.
constexpr double epsilon = 0x1p-52;
/// Covers the roundings in two nested sums of at most limits::order terms.
constexpr double slack = 1 + 0x1p-30;
/// Bits that a long inverse keeps after the point.
constexpr Index inverse_fraction_bits = 72;
constexpr int preconditioning_rounds = 10;
/// They do not reach an inverse whose norm has more bits than this.
constexpr Index preconditioning_reach = Index{53} * preconditioning_rounds;
constexpr Index least_float_bits = 256;
/// A pivot is tiny if it is within this many bits of the rounding errors.
constexpr Index tiny_pivot_margin = 64;
/// Up to this order, the lowest rung takes a few seconds.
constexpr Index quick_float_order = 400;

/// An integer above lg of a finite, positive value.
Index bits_above(double value) { return std::ilogb(value) + 1; }

/// ||I - P||, but for rounding, or infinity.
double distance_from_identity(const Dense<double>& p) {
  std::vector<double> sums(p.rows());
  for (Index j = 0; j < p.cols(); ++j) {
    for (Index i = 0; i < p.rows(); ++i) sums[i] += std::abs(p(i, j) - (i == j ? 1 : 0));
  }
  return largest(sums);
}

/// Empty if a pivot is zero. It may overflow.
Dense<double> invert(const Dense<double>& a) {
  DenseLu<double> lu(a.copy());
  return lu.has_zero_pivot() ? Dense<double>() : std::move(lu).invert();
}

bool overflows(const Dense<double>& a) { return !std::isfinite(largest(a.all())); }

/// Moves each entry by a few units in the last place of its row's norm.
void perturb(Dense<double>& a, std::minstd_rand& source) {
  std::uniform_real_distribution<double> noise(-epsilon, epsilon);
  const std::vector<double> sums = absolute_product(a);
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) a(i, j) += noise(source) * sums[i];
  }
}

Block to_block(const Dense<double>& a) {
  Block block;
  for (Index j = 0; j < a.cols(); ++j) {
    block.push_back(Column::from_doubles(a.all().subspan(j * a.rows(), a.rows()), 0, 128));
  }
  return block;
}

/// About the least that lg of the norm of Â^-1 can be, from how near the first row with a tiny
/// pivot lies to those before it. Refining their combination shows that, however few bits `lu` has.
Index closeness_bits(System& system, const FloatLu& lu, Progress progress) {
  const Index rank = lu.rank(tiny_pivot_margin - lu.bits());
  if (rank == system.order()) return 0;
  Column line{std::vector<mpz_class>(system.order())};
  line.integers[rank] = 1;
  Block r{system.times(line, true)};
  for (Index previous = -minus_infinity;;) {
    const Index top = r[0].top();
    if (top > previous - 8 || -top > limits::factor_bits) return -std::min(top, previous);
    progress("estimating the condition",
             static_cast<double>(std::max<Index>(-top, 0)) / limits::factor_bits);
    subtract(r, {system.times(lu.solve({r[0], lu.bits()}, rank).fixed(), true)});
    previous = top;
  }
}

/// The same from one solution, which can be huge although no pivot is small. It counts only if a
/// correction confirms it.
Index growth_bits(System& system, const FloatLu& lu) {
  if (lu.has_zero_pivot()) return 0;
  std::minstd_rand source;
  Block r{{std::vector<mpz_class>(system.order()), -31}};
  for (mpz_class& integer : r[0].integers) integer = source();
  const Column x = lu.solve({r[0], lu.bits()}).fixed();
  subtract(r, {system.times(x, true)});
  const bool is_confirmed = lu.solve({r[0], lu.bits()}).top() < x.top() - 8;
  return is_confirmed ? x.top() - 1 : std::min(x.top(), lu.bits());
}

}  // namespace

Inverse::Inverse(System& system, Progress progress) : order_(system.order()) {
  if (try_doubles(system, progress)) return;
  refuse_if_singular(system, progress);
  // Where the matrix may be far beyond the preconditioning's reach, the lowest rungs tell first.
  const bool has_zero_pivot = doubles_.rows() == 0;
  bool is_suspect =
      overflows(doubles_) || (order_ <= quick_float_order &&
                              (has_zero_pivot || system.fraction_bits() > limits::factor_bits / 2));
  if (!is_suspect && try_preconditioning(system, progress)) return;
  Index needed_bits = 0;
  for (Index bits = least_float_bits; bits <= limits::factor_bits; bits *= 2) {
    if (bits <= needed_bits) continue;
    const FloatLu lu({order_, order_, bits, [&](Index i, Index j) { return system.entry(j, i); }},
                     progress);
    needed_bits = std::max(closeness_bits(system, lu, progress), growth_bits(system, lu));
    if (is_suspect && needed_bits < std::min(bits - tiny_pivot_margin, preconditioning_reach)) {
      if (try_preconditioning(system, progress)) return;
      is_suspect = false;
    }
    if (needed_bits < bits && lu.rank(-bits) == order_ && try_floats(system, lu, progress)) return;
  }
  throw Refusal(Cause::not_certifiable,
                "not certifiable: A is nonsingular, but too ill-conditioned for factors of " +
                    std::to_string(limits::factor_bits) + " bits, which is the limit");
}

bool Inverse::accept(double deviation, double observed, double most) {
  if (!(deviation <= most)) return false;
  gain_bits_ = -bits_above(std::max(observed, 0x1p-50));
  return true;
}

bool Inverse::try_doubles(System& system, Progress progress) {
  progress("inverting", 0);
  const Dense<double> f = system.slices(64).to_doubles();
  const std::vector<double> row_sums = absolute_product(f);
  matrix_norm_bits_ = bits_above(largest(row_sums));
  doubles_ = invert(f);
  if (doubles_.rows() == 0 || overflows(doubles_)) return false;

  progress("inverting", 0.5);
  Dense<double> product(order_, order_);
  multiply(doubles_, f, product);
  const double observed = distance_from_identity(product);
  // |fl(R F) - R F| <= (n + 1) ε |R| |F|, and |F - Â| <= 2 ε |F| + 2^-60. The sums of |F| are at
  // least 1/8, so the last term is less than n ε |F| 1 / 32 in each row. It also covers underflow.
  const auto n = static_cast<double>(order_);
  const double rounding =
      (n + n / 16 + 4) * epsilon * largest(absolute_product(doubles_, row_sums));
  if (!accept((observed + rounding) * slack, observed, 0.125)) return false;
  norm_bits_ = bits_above(largest(absolute_product(doubles_)) * slack / 0.875);
  return true;
}

bool Inverse::adopt(System& system, const Block& r, Dense<double>& product) {
  slices_ = {};
  slices_ = SlicedMatrix(r, -inverse_fraction_bits);
  Index top = 0;
  for (const Column& column : r) top = std::max(top, column.top());
  norm_bits_ = top + ceil_lg(order_) + 1;

  // What is cut from Â changes the norm of the product by less than 2^-60.
  const Index unit = -std::min(system.fraction_bits(), norm_bits_ + ceil_lg(order_) + 60);
  constexpr Index panel = 256;
  for (Index first = 0; first < order_; first += panel) {
    Block columns = zero_block(order_, std::min(panel, order_ - first));
    for (Index j = 0; j < std::ssize(columns); ++j) {
      columns[j].exponent = unit;
      for (Index i = 0; i < order_; ++i)
        system.entry(i, first + j).get(columns[j].integers[i], unit);
    }
    columns = slices_.times(columns);
    for (Index j = 0; j < std::ssize(columns); ++j)
      columns[j].to_doubles(0, &product(0, first + j));
  }
  // A proof is not enough: with under 8 bits a step, one more round is the faster way.
  const double observed = distance_from_identity(product);
  return accept((observed + 4 * epsilon) * slack, observed, 0x1p-8);
}

// R <- inv(double(R Â)) R takes nearly 53 bits off the condition number of R Â, however large that
// is (Rump, Japan J. Indust. Appl. Math. 26, 2009). All its work is dgemm.
bool Inverse::try_preconditioning(System& system, Progress progress) {
  std::minstd_rand source;
  Dense<double> product = system.slices().to_doubles();
  Dense<double> factor = std::move(doubles_);
  Block r;
  for (int round = 0; round < preconditioning_rounds; ++round) {
    progress("inverting beyond double precision",
             static_cast<double>(round) / preconditioning_rounds);
    // An inverse that is far larger than rounding explains would swamp the other directions.
    if (factor.data() == nullptr || largest(factor.all()) > 0x1p64) {
      perturb(product, source);
      factor = invert(product);
      if (factor.data() == nullptr || overflows(factor)) return false;
    }
    r = round == 0 ? to_block(factor)
                   : SlicedMatrix(to_block(factor), -inverse_fraction_bits).times(r);
    for (Column& column : r) column = column.truncated(-inverse_fraction_bits);
    if (adopt(system, r, product)) return true;
    factor = invert(product);
  }
  return false;
}

bool Inverse::try_floats(System& system, const FloatLu& lu, Progress progress) {
  Block r = zero_block(order_, order_);
  for (Index i = 0; i < order_; ++i) {
    progress("inverting in MPFR", static_cast<double>(i) / static_cast<double>(order_));
    const FloatMatrix unit(order_, 1, lu.bits());
    mpfr_set_ui(unit(i), 1, MPFR_RNDN);
    const Column row = lu.solve(unit).fixed();
    if (row.top() > limits::factor_bits) return false;
    for (Index j = 0; j < order_; ++j) {
      r[j].exponent = -inverse_fraction_bits;
      row[j].get(r[j].integers[i], r[j].exponent);
    }
  }
  Dense<double> product(order_, order_);
  return adopt(system, r, product);
}

Block Inverse::apply(const Block& r) const {
  // Whole slices cost no more than parts. One bit is left for rounding up.
  const Index width = column_slice_bits(order_);
  const Index kept_bits = ceil_div(gain_bits_ + 5, width) * width - 1;
  const Index cols = std::ssize(r);
  Block d;
  if (slices_.bits() != 0) {
    for (const Column& column : r) {
      d.push_back(column.truncated(column.top() - condition_bits() - kept_bits));
    }
    d = slices_.times(d);
    for (Column& column : d) column = column.truncated(column.top() - kept_bits);
    return d;
  }

  const Dense<double> scaled(order_, cols);
  std::vector<Index> scales(cols);
  for (Index j = 0; j < cols; ++j) {
    const Index top = r[j].top();
    scales[j] = top == minus_infinity ? 0 : top;
    r[j].to_doubles(scales[j], &scaled(0, j));
  }
  Dense<double> product(order_, cols);
  multiply(doubles_, scaled, product);
  for (Index j = 0; j < cols; ++j) {
    d.push_back(
        Column::from_doubles(product.all().subspan(j * order_, order_), scales[j], kept_bits));
  }
  return d;
}

}  // namespace semblas::mp

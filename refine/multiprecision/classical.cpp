#include "refine/multiprecision/classical.hpp"

#include <cmath>
#include <optional>

#include "refine/multiprecision/gmres.hpp"

namespace semblas::mp {
namespace {

FloatMatrix rounded_matrix(System& system, Index bits) {
  return {system.order(), system.order(), bits,
          [&](Index i, Index j) { return system.entry(i, j); }};
}

/// Â for residuals of at most `bits`. Short entries stay short, which makes products cheaper.
FloatMatrix matrix_for_residuals(System& system, Index bits) {
  return rounded_matrix(system, std::min(bits, system.fraction_bits()));
}

/// An exponent by which a vector can be brought near 1.
Index scale_of(const FloatMatrix& x) { return x.top() == minus_infinity ? 0 : x.top(); }

/// Factors and residuals, each in the hardware if its precision is one of the hardware's.
class Arithmetic {
 public:
  Arithmetic(System& system, Method method, Precisions precisions, Progress progress)
      : system_(system), doubles_(system.slices(64).to_doubles()) {
    if (precisions.residual > 53) floats_ = matrix_for_residuals(system, precisions.residual);
    if (precisions.factor == 24 && method == Method::gmres) {
      // GMRES can make up for errors in the factors, but not for errors in applying them.
      double_lu_.emplace(DenseLu<float>(doubles_.copy<float>()));
    } else if (precisions.factor == 24) {
      single_lu_.emplace(doubles_.copy<float>());
    } else if (precisions.factor == 53) {
      double_lu_.emplace(doubles_.copy());
    } else {
      float_lu_.emplace(rounded_matrix(system, precisions.factor), progress);
    }
  }

  const Dense<double>& doubles() const { return doubles_; }

  bool has_zero_pivot() const {
    if (float_lu_) return float_lu_->has_zero_pivot();
    return single_lu_ ? single_lu_->has_zero_pivot() : double_lu_->has_zero_pivot();
  }

  /// Zero if it overflows.
  FloatMatrix solve(const FloatMatrix& r) const {
    if (float_lu_) return float_lu_->solve(r);
    const Index scale = scale_of(r);
    Dense<double> d = r.to_doubles(scale);
    if (single_lu_) {
      Dense<float> narrow = d.copy<float>();
      single_lu_->solve(narrow);
      d = narrow.copy<double>();
    } else {
      double_lu_->solve(d);
    }
    return FloatMatrix::from_doubles(d.all(), scale);
  }

  /// b - Â y, computed in `bits`, or exactly from the slices if that is 0.
  FloatMatrix residual(const Column& b, const FloatMatrix& y, Index bits) const {
    if (bits == 0) {
      Block r{b};
      subtract(r, system_.slices().times(Block{y.fixed().truncated(y.top() - y.bits() - 8)}));
      return {r[0], y.bits()};
    }
    FloatMatrix r(b, bits);
    if (bits > 53) {
      subtract_product(r, floats_, y);
      return r;
    }
    const Index scale = scale_of(y);
    Dense<double> product(y.rows(), 1);
    multiply(doubles_, y.to_doubles(scale), product);
    for (double& element : product.all()) element = -element;
    add(r, FloatMatrix::from_doubles(product.all(), scale));
    return r;
  }

 private:
  System& system_;
  Dense<double> doubles_;
  FloatMatrix floats_;
  std::optional<DenseLu<float>> single_lu_;
  std::optional<DenseLu<double>> double_lu_;
  std::optional<FloatLu> float_lu_;
};

/// The refinement of one column.
class Refinement {
 public:
  Refinement(const Arithmetic& arithmetic, Precisions precisions, const Column& b)
      : arithmetic_(arithmetic),
        precisions_(precisions),
        b_(b),
        y_(arithmetic.solve({b, precisions.working}).rounded(precisions.working)) {}

  const FloatMatrix& solution() const { return y_; }
  Index iterations() const { return iterations_; }

  /// Says whether the method's rule was met.
  bool run(Method method, Progress progress) {
    const Index most_steps = method == Method::standard ? 5
                             : method == Method::extra
                                 ? 10
                                 : std::max<Index>(30, precisions_.working / 4);
    double previous = HUGE_VAL;
    for (Index step = 0;; ++step) {
      const FloatMatrix r = arithmetic_.residual(b_, y_, precisions_.residual);
      if (r.top() == minus_infinity) return true;
      if (y_.top() == minus_infinity) return false;
      // Each rule asks that lg of some measure of the error fall to that of the unit roundoff.
      FloatMatrix d;
      double error = 0;
      if (method == Method::extra) {
        d = correction(method, r);
        add(y_, d);
        error = lg_norm(d) - lg_norm(y_);
      } else {
        error = method == Method::standard ? componentwise_backward_error(r) : backward_error(r);
      }
      const double done = -error / static_cast<double>(precisions_.working);
      if (done >= 1) return true;
      // With κ beyond double, the rounding of GMRES's corrections keeps the residual from falling.
      // They tell the error themselves, and end at the noise that κ makes of the residual's.
      if (method == Method::gmres) {
        d = correction(method, r);
        error = lg_norm(d) - lg_norm(y_);
      }
      if (step == most_steps || !(error <= previous - 1)) {
        return method == Method::gmres && precisions_.factor > 53 && std::isfinite(error) &&
               error <= static_cast<double>(precisions_.factor - precisions_.working);
      }
      progress("refining", std::max(done, 0.0));
      previous = error;
      if (method == Method::gmres) add(y_, d);
      if (method == Method::standard || method == Method::mixed) add(y_, correction(method, r));
    }
  }

 private:
  static double lg_norm(const FloatMatrix& x) {
    const Index scale = scale_of(x);
    return static_cast<double>(scale) + std::log2(largest(x.to_doubles(scale).all()));
  }

  /// lg of ||r|| / (sqrt(n) ||A|| ||y||), as in dsgesv.
  double backward_error(const FloatMatrix& r) {
    if (matrix_norm_ == 0) matrix_norm_ = largest(absolute_product(arithmetic_.doubles()));
    return lg_norm(r) - lg_norm(y_) - std::log2(std::sqrt(r.rows()) * matrix_norm_);
  }

  /// lg of max |r| / (|A| |y| + |b|), as in dgerfs.
  double componentwise_backward_error(const FloatMatrix& r) const {
    const Index scale = y_.top();
    std::vector<double> ratios =
        absolute_product(arithmetic_.doubles(), y_.to_doubles(scale).all());
    std::vector<double> b(r.rows());
    b_.to_doubles(scale, b.data());
    const Dense<double> scaled = r.to_doubles(r.top());
    for (Index i = 0; i < r.rows(); ++i)
      ratios[i] = scaled(i, 0) / (ratios[i] + std::abs(b[i]) + 0x1p-900);
    return static_cast<double>(r.top() - scale) + std::log2(largest(ratios));
  }

  FloatMatrix correction(Method method, const FloatMatrix& r) {
    FloatMatrix d = arithmetic_.solve(r);
    ++iterations_;
    if (method != Method::gmres) return d;

    // GMRES on -U^-1 L^-1 P Â d = -U^-1 L^-1 P r, since -Â v is a residual.
    const Index scale = scale_of(d);
    Dense<double> vector = d.to_doubles(scale);
    for (double& element : vector.all()) element = -element;
    const Column zero{std::vector<mpz_class>(r.rows())};
    const Index bits =
        precisions_.factor == 24 ? 53 : std::min(2 * precisions_.factor, precisions_.residual);
    const auto apply = [&](const Dense<double>& v) {
      const FloatMatrix product =
          arithmetic_.residual(zero, FloatMatrix::from_doubles(v.all(), 0), bits);
      return arithmetic_.solve(product).to_doubles(0);
    };
    iterations_ += gmres(apply, vector, std::min<Index>(r.rows(), 100));
    return FloatMatrix::from_doubles(vector.all(), scale);
  }

  const Arithmetic& arithmetic_;
  Precisions precisions_;
  const Column& b_;
  FloatMatrix y_;
  double matrix_norm_ = 0;
  Index iterations_ = 0;
};

struct PublishedCascade {
  const std::vector<Index>& schedule;
  FloatMatrix a;
  FloatLu lu;

  /// S_j(f) = z + S_(j-1)(f - A z) at t_j bits, with z = S_(j-1)(f).
  FloatMatrix solve(const FloatMatrix& f, std::size_t level, FunctionRef<void()> on_solve) const {
    if (level == 0) {
      on_solve();
      return lu.solve(f);
    }
    const FloatMatrix z = solve(f, level - 1, on_solve);
    FloatMatrix r = f.rounded(schedule[level]);
    subtract_product(r, a, z);
    FloatMatrix sum = z.rounded(schedule[level]);
    add(sum, solve(r, level - 1, on_solve));
    return sum;
  }
};

}  // namespace

Attempt refine_classically(System& system, Method method, Precisions precisions,
                           Progress progress) {
  const Block& b = system.right_side();
  Attempt attempt{zero_block(system.order(), std::ssize(b)), precisions};
  for (;; attempt.precisions.factor = precisions.working) {
    const bool is_last = attempt.precisions.factor >= precisions.working;
    const Arithmetic arithmetic(system, method, attempt.precisions, progress);
    bool has_converged = !arithmetic.has_zero_pivot();
    for (std::size_t j = 0; j < b.size() && has_converged; ++j) {
      Refinement refinement(arithmetic, attempt.precisions, b[j]);
      has_converged = refinement.run(method, progress) || is_last;
      attempt.y[j] = refinement.solution().fixed();
      attempt.iterations = std::max(attempt.iterations, refinement.iterations());
    }
    if (has_converged || is_last) return attempt;
  }
}

Attempt run_published_cascade(System& system, const std::vector<Index>& schedule,
                              Progress progress) {
  const Block& b = system.right_side();
  const Index solves = Index{1} << (schedule.size() - 1);
  Attempt attempt{zero_block(system.order(), std::ssize(b)),
                  {schedule.front(), schedule.back(), schedule.back()},
                  solves - 1};
  const PublishedCascade cascade{schedule, matrix_for_residuals(system, schedule.back()),
                                 FloatLu(rounded_matrix(system, schedule.front()), progress)};
  if (cascade.lu.has_zero_pivot()) return attempt;
  double done = 0;
  const auto on_solve = [&] {
    progress("refining", done++ / static_cast<double>(solves * std::ssize(b)));
  };
  for (std::size_t j = 0; j < b.size(); ++j) {
    attempt.y[j] = cascade.solve({b[j], schedule.back()}, schedule.size() - 1, on_solve).fixed();
  }
  return attempt;
}

}  // namespace semblas::mp

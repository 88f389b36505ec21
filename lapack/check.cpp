// Each routine promises an identity between two linear maps, such as P A = L U. They are applied to
// the right-hand sides or to a few random vectors, which costs far less than the call did.
#include "lapack/check.hpp"

#include <cmath>
#include <limits>
#include <random>

#include "blas/check.hpp"
#include "core/matrix.hpp"
#include "host/lapack.hpp"
#include "lapack/tasks.hpp"

namespace semblas::lapack {
namespace {

using blas::distance;
using blas::Wide;

/// LAPACK's own tests allow this multiple of n epsilon.
constexpr Wide threshold = 30;

Wide norm(const MatrixView& a, Range which = diagonals::all) { return distance(a, which); }

/// Vectors, with a bound on the size of the terms that they were summed from.
struct Vectors {
  Matrix x;
  Wide size;

  static Vectors of(const MatrixView& x) { return {Matrix(x), norm(x)}; }
};

Vectors probe(Index length, Element element) {
  const Matrix x(length, 2, element);
  std::minstd_rand random(length);
  with_scalar(element, [&]<Scalar T>(T) {
    for (T& value : std::span(x.view().as<T>(), 2 * length)) value = random() % 2 == 0 ? 1 : -1;
  });
  return Vectors::of(x.view());
}

class Checker {
 public:
  Checker(const Request& request, const host::Library& host)
      : r_(request),
        host_(host),
        ormqr_(host, request.a.element, is_complex(request.a.element) ? "unmqr" : "ormqr"),
        old_a_(request.a, request.a_diagonals()),
        old_b_(request.has_b() ? Matrix(request.b) : Matrix()) {}

  double operator()() const;

 private:
  Vectors times(const MatrixView& a, Range which, Op op, const Vectors& v) const;
  Vectors triangle_times(const MatrixView& a, Uplo uplo, Op op, Diag diag, const Vectors& v) const;
  Vectors hermitian_times(const MatrixView& a, const Vectors& v) const;
  Vectors q_times(const MatrixView& a, Side side, Op op, Vectors v) const;
  Vectors permuted(Vectors v, bool is_inverse) const;
  /// op(A) V, where `a` holds A's factors.
  Vectors factors_times(const MatrixView& a, Op op, const Vectors& v) const;
  double mismatch(const Vectors& found, const Vectors& wanted) const;
  double factorization_error() const;
  double least_squares_error() const;

  Request r_;
  const host::Library& host_;
  host::LapackRoutine ormqr_;
  Matrix old_a_;
  Matrix old_b_;
};

Vectors Checker::times(const MatrixView& a, Range which, Op op, const Vectors& v) const {
  const Matrix part(a, which);
  Matrix y(op == Op::none ? a.rows : a.cols, v.x.view().cols, a.element);
  host_.run({.op_a = op, .a = part.view(), .b = v.x.view(), .c = y.view()});
  return {std::move(y), norm(a, which) * v.size};
}

/// For trapezoids too, whose longer side is cut or padded.
Vectors Checker::triangle_times(const MatrixView& a, Uplo uplo, Op op, Diag diag,
                                const Vectors& v) const {
  const Matrix part(a, BlasCall{.kernel = Kernel::trmm, .uplo = uplo, .diag = diag}.a_diagonals());
  with_scalar(a.element, [&]<Scalar T>(T) {
    const Index ones = diag == Diag::unit ? std::min(a.rows, a.cols) : 0;
    for (Index i = 0; i < ones; ++i) part.view().as<T>()[i + i * a.rows] = 1;
  });
  return times(part.view(), diagonals::all, op, v);
}

Vectors Checker::hermitian_times(const MatrixView& a, const Vectors& v) const {
  Vectors y{v.x, 2 * norm(a, r_.a_diagonals()) * v.size};
  host_.run({.kernel = is_complex(a.element) ? Kernel::hemm : Kernel::symm,
             .uplo = r_.uplo,
             .a = a,
             .b = v.x.view(),
             .c = y.x.view()});
  return y;
}

Vectors Checker::q_times(const MatrixView& a, Side side, Op op, Vectors v) const {
  const MatrixView c = v.x.view();
  const Matrix reflectors(a, diagonals::strictly_lower);  // The host's routine writes to them.
  const Index length = 64 * (c.rows + c.cols + 65);
  const Matrix work(length, 1, a.element);
  ormqr_(side == Side::left ? 'L' : 'R', host::letter_of(op), c.rows, c.cols, r_.tau.rows,
         reflectors.view(), r_.tau.data, c, work.view().data, length);
  return v;
}

Vectors Checker::permuted(Vectors v, bool is_inverse) const {
  const MatrixView x = v.x.view();
  for (Index step = 0; step < r_.pivots.rows; ++step) {
    const Index i = is_inverse ? r_.pivots.rows - 1 - step : step;
    const Index other = std::clamp<Index>(r_.pivots.as<Index>()[i] - 1, 0, x.rows - 1);
    for (Index j = 0; j < x.cols && other != i; ++j) {
      std::swap_ranges(x.at(i, j), x.at(i + 1, j), x.at(other, j));
    }
  }
  return v;
}

Vectors Checker::factors_times(const MatrixView& a, Op op, const Vectors& v) const {
  const Range k{0, std::min(a.rows, a.cols)};
  const auto l = [&](const Vectors& x) {
    return triangle_times(a.block(a.all_rows(), k), Uplo::lower, op, Diag::unit, x);
  };
  const auto u = [&](const Vectors& x) {
    return times(a.block(k, a.all_cols()), diagonals::upper, op, x);
  };
  const Op adjoint = adjoint_of(a.element);
  const bool is_lower = r_.uplo == Uplo::lower;
  switch (r_.form()) {
    case Form::lu:
      return op == Op::none ? permuted(l(u(v)), true) : u(l(permuted(v, false)));
    case Form::cholesky:
      return times(a, r_.a_diagonals(), is_lower ? Op::none : adjoint,
                   times(a, r_.a_diagonals(), is_lower ? adjoint : Op::none, v));
    case Form::triangle:
      return triangle_times(a, r_.uplo, op, r_.diag, v);
    case Form::qr:
      break;
  }
  return q_times(a, Side::left, Op::none, times(a, diagonals::upper, Op::none, v));
}

double Checker::mismatch(const Vectors& found, const Vectors& wanted) const {
  const bool is_float = is_single(r_.a.element);
  const Wide epsilon =
      is_float ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  const Wide tiny =
      is_float ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  const Wide error = distance(found.x.view(), diagonals::all, wanted.x.view(), 1);
  const auto order = static_cast<Wide>(std::max(r_.a.rows, r_.a.cols));
  const Wide tolerance = threshold * order * (epsilon * std::max(found.size, wanted.size) + tiny);
  return std::isnan(error) ? std::numeric_limits<double>::infinity()
                           : static_cast<double>(error / tolerance);
}

double Checker::factorization_error() const {
  const Vectors v = probe(r_.a.cols, r_.a.element);
  return mismatch(factors_times(r_.a, Op::none, v),
                  r_.form() == Form::cholesky ? hermitian_times(old_a_.view(), v)
                                              : times(old_a_.view(), diagonals::all, Op::none, v));
}

/// By the normal equations, op(A)^H op(A) X = op(A)^H B.
double Checker::least_squares_error() const {
  const MatrixView a = old_a_.view();
  const bool is_plain = r_.op == Op::none;
  const Op back = is_plain ? adjoint_of(a.element) : Op::none;
  const Vectors x =
      Vectors::of(r_.b.block(is_plain ? a.all_cols() : a.all_rows(), r_.b.all_cols()));
  const Vectors b =
      Vectors::of(old_b_.view().block(is_plain ? a.all_rows() : a.all_cols(), r_.b.all_cols()));
  return mismatch(times(a, diagonals::all, back, times(a, diagonals::all, r_.op, x)),
                  times(a, diagonals::all, back, b));
}

double Checker::operator()() const {
  const MatrixView old_a = old_a_.view();
  const MatrixView old_b = old_b_.view();
  if (!std::isfinite(norm(old_a) + norm(old_b)) || r_.precision != Precision::full) return 0;
  if (r_.form() == Form::qr && !ormqr_.exists()) return 0;
  const Vectors v = probe(r_.a.cols, r_.a.element);
  switch (r_.routine) {
    case Routine::gels:
      return least_squares_error();
    case Routine::ormqr:
      return mismatch(Vectors::of(r_.b), q_times(old_a, r_.side, r_.op, Vectors::of(old_b)));
    case Routine::orgqr: {
      Vectors padded{Matrix(r_.a.rows, 2, r_.a.element), v.size};
      copy(v.x.view(), padded.x.view().block(r_.a.all_cols(), {0, 2}));
      return mismatch(times(r_.a, diagonals::all, Op::none, v),
                      q_times(old_a, Side::left, Op::none, padded));
    }
    case Routine::getri:
      return mismatch(times(r_.a, diagonals::all, Op::none, factors_times(old_a, Op::none, v)), v);
    case Routine::potri:
      return mismatch(hermitian_times(r_.a, factors_times(old_a, Op::none, v)), v);
    case Routine::trtri:
      return mismatch(factors_times(r_.a, Op::none, factors_times(old_a, Op::none, v)), v);
    default:
      break;
  }
  const double error = r_.factors() ? factorization_error() : 0;
  // A solution may overflow on the host just as well.
  if (!r_.has_b() || std::isinf(norm(r_.b))) return error;
  return std::max(error,
                  mismatch(factors_times(r_.a, r_.op, Vectors::of(r_.b)), Vectors::of(old_b)));
}

}  // namespace

std::function<double()> check_residual(const Request& request, const host::Library& host) {
  return Checker(request, host);
}

}  // namespace semblas::lapack

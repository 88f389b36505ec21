#include "lapack/request.hpp"

#include "core/zone.hpp"

namespace semblas::lapack {

using enum Routine;

Form Request::form() const {
  if (routine <= getri) return Form::lu;
  if (routine <= potri) return Form::cholesky;
  return routine <= trtri ? Form::triangle : Form::qr;
}

bool Request::factors() const {
  return routine == getrf || routine == gesv || routine == potrf || routine == posv ||
         routine == geqrf || routine == gels;
}

bool Request::has_b() const {
  return routine == getrs || routine == gesv || routine == potrs || routine == posv ||
         routine == trtrs || routine == ormqr || routine == gels;
}

Range Request::a_diagonals() const {
  if (routine == ormqr) return diagonals::strictly_lower;
  if (form() == Form::lu || form() == Form::qr) return diagonals::all;
  return BlasCall{.kernel = Kernel::trsm, .uplo = uplo, .diag = diag}.a_diagonals();
}

bool Request::is_trivial() const {
  return zone_of(a, a_diagonals()).empty() || (has_b() && b.empty()) ||
         (routine == orgqr && tau.empty());
}

double Request::factor_flops() const {
  if (!factors()) return 0;
  const auto m = static_cast<double>(std::max(a.rows, a.cols));
  const auto n = static_cast<double>(std::min(a.rows, a.cols));
  const double weight = form() == Form::lu ? 1 : form() == Form::qr ? 2 : 0.5;
  return weight * flops_per_update(a.element) * n * n * (m / 2 - n / 6);
}

double Request::other_flops() const {
  const auto m = static_cast<double>(std::max(a.rows, a.cols));
  const auto n = static_cast<double>(std::min(a.rows, a.cols));
  const auto k = static_cast<double>(tau.rows);
  const auto vectors = static_cast<double>(side == Side::left ? b.cols : b.rows);
  const auto updates = [&] {
    switch (routine) {
      case getri:
        return 2 * n * n * n / 3;
      case potri:
        return n * n * n / 3;
      case trtri:
        return n * n * n / 6;
      case orgqr:
        return k * (2 * m * n - (m + n) * k + 2 * k * k / 3);
      case trtrs:
        return vectors * n * n / 2;
      case gels:
        return vectors * n * (2 * m - n / 2);
      default:
        return vectors * n * (2 * m - n);
    }
  };
  return flops_per_update(a.element) * updates();
}

}  // namespace semblas::lapack

#include "core/blas_call.hpp"

namespace semblas {
namespace {

Range triangle(Uplo uplo, Diag diag) {
  if (diag == Diag::unit) {
    return uplo == Uplo::lower ? diagonals::strictly_lower : diagonals::strictly_upper;
  }
  return uplo == Uplo::lower ? diagonals::lower : diagonals::upper;
}

}  // namespace

Range BlasCall::a_diagonals() const {
  if (is_triangular()) return triangle(uplo, diag);
  return is_symmetric_product() ? triangle(uplo, Diag::non_unit) : diagonals::all;
}

Range BlasCall::c_diagonals() const {
  return writes_triangle() ? triangle(uplo, Diag::non_unit) : diagonals::all;
}

double BlasCall::flops() const {
  const auto m = static_cast<double>(c.rows);
  const double results = writes_triangle() ? m * (m + 1) / 2 : m * static_cast<double>(c.cols);
  const double products = is_rank_2k() ? 2 : is_triangular() ? 0.5 : 1;
  return flops_per_update(element()) * results * static_cast<double>(depth()) * products;
}

}  // namespace semblas

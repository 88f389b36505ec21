#include "lapack/request.hpp"

#include <array>

#include "core/zone.hpp"

namespace semblas::lapack {
namespace {

using enum Routine;

/// Each routine factors A, applies it or its factors to B, does both, or replaces the factors.
enum class Does : std::uint8_t { factor, apply, both, replace };

struct Row {
  const char* stem;
  Form form;
  Does does;
};

// clang-format off
constexpr std::array rows{
    Row{"getrf", Form::lu,       Does::factor},
    Row{"getrs", Form::lu,       Does::apply},
    Row{"gesv",  Form::lu,       Does::both},
    Row{"getri", Form::lu,       Does::replace},
    Row{"potrf", Form::cholesky, Does::factor},
    Row{"potrs", Form::cholesky, Does::apply},
    Row{"posv",  Form::cholesky, Does::both},
    Row{"potri", Form::cholesky, Does::replace},
    Row{"trtrs", Form::triangle, Does::apply},
    Row{"trtri", Form::triangle, Does::replace},
    Row{"geqrf", Form::qr,       Does::factor},
    Row{"ormqr", Form::qr,       Does::apply},
    Row{"orgqr", Form::qr,       Does::replace},
    Row{"gels",  Form::qr,       Does::both}};
// clang-format on

const Row& row_of(Routine routine) { return rows[static_cast<std::size_t>(routine)]; }

}  // namespace

const char* Request::stem() const { return row_of(routine).stem; }

Form Request::form() const { return row_of(routine).form; }

bool Request::factors() const {
  return row_of(routine).does == Does::factor || row_of(routine).does == Does::both;
}

bool Request::has_b() const {
  return row_of(routine).does == Does::apply || row_of(routine).does == Does::both;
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

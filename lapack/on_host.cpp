#include "lapack/on_host.hpp"

#include <stdexcept>
#include <string>

namespace semblas::lapack {

OnHost::OnHost(const Request& request, const host::Library& host)
    : request_(request),
      routine_(host, request.a.element, request.stem()),
      pivots_(request.pivots.rows, 1, host.has_wide_integers() ? Element::int64 : Element::int32),
      work_(request.routine == Routine::getri ? 64 * request.a.rows : 0, 1, request.a.element) {
  if (routine_.exists()) return;
  throw std::runtime_error(std::string("the host library has no ") + request.stem() +
                           "; set SEMBLAS_HOST_BLAS to one with LAPACK");
}

Index OnHost::run() const {
  if (!request_.factors()) copy_integers(request_.pivots, pivots_.view());
  const Index info = call();
  if (request_.factors()) copy_integers(pivots_.view(), request_.pivots);
  return info;
}

Index OnHost::call() const {
  const MatrixView& a = request_.a;
  const MatrixView& b = request_.b;
  const void* const pivots = pivots_.view().data;
  const char uplo = host::letter_of(request_.uplo);
  const char op = host::letter_of(request_.op);
  const char diag = request_.diag == Diag::unit ? 'U' : 'N';
  switch (request_.routine) {
    case Routine::getrf:
      return routine_(a.rows, a.cols, a, pivots);
    case Routine::getrs:
      return routine_(op, a.rows, b.cols, a, pivots, b);
    case Routine::gesv:
      return routine_(a.rows, b.cols, a, pivots, b);
    case Routine::getri:
      return routine_(a.rows, a, pivots, work_.view().data, work_.view().rows);
    case Routine::potrs:
    case Routine::posv:
      return routine_(uplo, a.rows, b.cols, a, b);
    case Routine::trtrs:
      return routine_(uplo, op, diag, a.rows, b.cols, a, b);
    case Routine::trtri:
      return routine_(uplo, diag, a.rows, a);
    default:
      return routine_(uplo, a.rows, a);
  }
}

}  // namespace semblas::lapack

// The argument lists of LAPACK's linear solvers.
#include <optional>

#include "blas/execute.hpp"
#include "core/keep_errno.hpp"
#include "core/settings.hpp"
#include "lapack/execute.hpp"
#include "src/decoders.hpp"
#include "src/entry.hpp"

namespace semblas::exports::decode {
namespace {

using lapack::Request;
using Which = lapack::Routine;

/// A solve may gain from resident factors alone. All else must repay several launches.
bool is_small(const Request& request) {
  const MatrixView& a = request.a;
  if (!request.writes_a() && a.rows * a.cols >= blas::min_level2_volume) return false;
  return request.flops() / flops_per_update(a.element) < 4 * blas::min_level3_volume;
}

std::optional<HostReason> reason_to_stay(const Entry& in, const Request& request) {
  if (request.is_trivial() || in.is_query()) return HostReason::trivial;
  if (settings().offload != Offload::always && is_small(request)) return HostReason::too_small;
  const KeepErrno keep_errno;
  if (host::in_own_call() || !in.library().can_run()) return HostReason::unsupported;
  return std::nullopt;
}

/// Reads INFO, which ends every list, and completes the call.
void* serve(Entry& in, const Request& request) {
  const MatrixView info = in.integers(1);
  in.check_width();
  if (!in.is_valid()) return in.reject();
  if (const auto reason = reason_to_stay(in, request)) {
    in.count_on_host(*reason, [&] { return in.is_query() ? 0 : request.flops(); });
    return in.target();
  }
  if (!lapack::execute(request, in.caller([&] { in.pass_to(in.target()); }))) return nullptr;
  in.library().as_own_call([&] { in.query_workspace(in.target()); });
  std::fill_n(info.data, info.bytes(), std::byte{0});
  return nullptr;
}

/// N, NRHS, A, IPIV for LU, and B.
void* solve(Entry& in, Request request) {
  const Index n = in.size();
  const Index count = in.size();
  request.a = in.matrix(n, n);
  if (request.form() == lapack::Form::lu) request.pivots = in.integers(n);
  request.b = in.matrix(n, count);
  return serve(in, request);
}

void* in_place(Entry& in, Request request) {
  const Index n = in.size();
  request.a = in.matrix(n, n);
  if (request.routine == Which::getri) {
    request.pivots = in.integers(n);
    in.workspace(n);
  }
  return serve(in, request);
}

}  // namespace

void* getrs(Entry& in) { return solve(in, {.routine = Which::getrs, .op = in.op()}); }
void* gesv(Entry& in) { return solve(in, {Which::gesv}); }
void* getri(Entry& in) { return in_place(in, {Which::getri}); }
void* potrf(Entry& in) { return in_place(in, {.routine = Which::potrf, .uplo = in.uplo()}); }
void* potrs(Entry& in) { return solve(in, {.routine = Which::potrs, .uplo = in.uplo()}); }
void* posv(Entry& in) { return solve(in, {.routine = Which::posv, .uplo = in.uplo()}); }
void* potri(Entry& in) { return in_place(in, {.routine = Which::potri, .uplo = in.uplo()}); }
void* trtrs(Entry& in) {
  return solve(in, {.routine = Which::trtrs, .uplo = in.uplo(), .op = in.op(), .diag = in.diag()});
}
void* trtri(Entry& in) {
  return in_place(in, {.routine = Which::trtri, .uplo = in.uplo(), .diag = in.diag()});
}

void* getrf(Entry& in) {
  const Index m = in.size();
  const Index n = in.size();
  return serve(
      in, {.routine = Which::getrf, .a = in.matrix(m, n), .pivots = in.integers(std::min(m, n))});
}

void* geqrf(Entry& in) {
  const Index m = in.size();
  const Index n = in.size();
  const Request request{
      .routine = Which::geqrf, .a = in.matrix(m, n), .tau = in.column(std::min(m, n))};
  in.workspace(n);
  return serve(in, request);
}

void* ormqr(Entry& in) {
  Request request{.routine = Which::ormqr, .side = in.side(), .op = in.adjoint_or_none()};
  const Index m = in.size();
  const Index n = in.size();
  const Index order = request.side == Side::left ? m : n;
  const Index k = in.size();
  in.require(k <= order);
  request.a = in.matrix(order, k);
  request.tau = in.column(k);
  request.b = in.matrix(m, n);
  in.workspace(request.side == Side::left ? n : m);
  return serve(in, request);
}

void* orgqr(Entry& in) {
  const Index m = in.size();
  const Index n = in.size();
  in.require(n <= m);
  const Index k = in.size();
  in.require(k <= n);
  const Request request{.routine = Which::orgqr, .a = in.matrix(m, n), .tau = in.column(k)};
  in.workspace(n);
  return serve(in, request);
}

void* gels(Entry& in) {
  Request request{.routine = Which::gels, .op = in.adjoint_or_none()};
  const Index m = in.size();
  const Index n = in.size();
  const Index count = in.size();
  request.a = in.matrix(m, n);
  request.b = in.matrix(std::max(m, n), count);
  in.workspace(std::min(m, n) + std::max(std::min(m, n), count));
  return serve(in, request);
}

}  // namespace semblas::exports::decode

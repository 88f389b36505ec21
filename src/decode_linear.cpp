// The argument lists of LAPACK's linear solvers.
#include <optional>

#include "blas/execute.hpp"
#include "core/matrix.hpp"
#include "core/settings.hpp"
#include "lapack/execute.hpp"
#include "refine/execute.hpp"
#include "src/decoders.hpp"
#include "src/lapack_entry.hpp"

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
  return exports::reason_to_stay(in, request.is_trivial(), is_small(request));
}

/// Completes a gesv or posv as SEMBLAS_SOLVE asks, or else leaves A and B as they were.
bool solve_refined(const Entry& in, const Request& request, std::optional<HostReason> reason) {
  const Solve how = settings().solve;
  if (how == Solve::plain || !request.factors() || !request.has_b() ||
      request.routine == Which::gels || (reason && reason != HostReason::too_small)) {
    return false;
  }
  // With many right-hand sides, the steps would cost more than the factors save.
  const bool gains = !reason && !is_single(request.a.element) &&
                     request.b.cols <= std::max<Index>(request.a.rows / 32, 16);
  if (how == Solve::mixed && !gains) return false;
  const refine::System system{request, request.b, how, /*wants_factors=*/true};
  return refine::execute(system, in.caller([] {}), reason) >= 0;
}

/// Reads INFO, which ends every list, and completes the call.
void* serve(Entry& in, const Request& request) {
  const MatrixView info = in.integers(1);
  in.check_width();
  if (!in.is_valid()) return in.reject();
  const std::optional<HostReason> reason = reason_to_stay(in, request);
  if (solve_refined(in, request, reason)) {
    store(0, info);
    return nullptr;
  }
  if (reason) {
    in.count_on_host(*reason, [&] { return in.is_query() ? 0 : request.flops(); });
    return in.target();
  }
  if (!lapack::execute(request, in.caller([&] { in.pass_to(in.target()); }))) return nullptr;
  store_best_lengths(in);
  store(0, info);
  return nullptr;
}

/// N, NRHS, A, IPIV for LU, and B.
Request read_system(Entry& in, Request request) {
  const Index n = in.size();
  const Index count = in.size();
  request.a = in.matrix(n, n);
  if (request.form() == lapack::Form::lu) request.pivots = in.integers(n);
  request.b = in.matrix(n, count);
  return request;
}

void* solve(Entry& in, const Request& request) { return serve(in, read_system(in, request)); }

/// What a mixed-precision driver falls back on: the gesv or posv of its own precision, with X for
/// B. Gives INFO.
Index solve_in_double(const Entry& in, Request request, const MatrixView& x) {
  const sched::Caller caller = in.caller([] {});
  const MatrixView given_pivots = request.pivots;
  const Matrix pivots(given_pivots.rows, 1, Element::int64);
  copy(request.b, x);
  request.b = x;
  request.pivots = pivots.view();
  const Index info = lapack::execute(request, caller.host, caller.name, caller.statistics);
  copy_integers(pivots.view(), given_pivots);
  return info;
}

/// After the system come X, WORK, SWORK, RWORK if it is complex, ITER and INFO.
void* solve_mixed(Entry& in, const Request& form) {
  refine::System system{read_system(in, form)};
  const Request& request = system.request;
  const Index n = request.a.rows;
  system.x = in.matrix(n, request.b.cols);
  in.column(0);
  system.room = in.column(0).data;
  if (is_complex(request.a.element)) in.column(0);
  const MatrixView iter = in.integers(1);
  const MatrixView info = in.integers(1);
  in.check_width();
  if (!in.is_valid()) return in.reject();
  const std::optional<HostReason> reason = reason_to_stay(in, request);
  if (reason && reason != HostReason::too_small) {
    in.count_on_host(*reason, [&] { return request.flops(); });
    return in.target();
  }
  const Index steps = refine::execute(system, in.caller([] {}), reason);
  store(steps, iter);
  store(steps < 0 ? solve_in_double(in, request, system.x) : 0, info);
  return nullptr;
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
void* mixed_gesv(Entry& in) { return solve_mixed(in, {Which::gesv}); }
void* mixed_posv(Entry& in) { return solve_mixed(in, {.routine = Which::posv, .uplo = in.uplo()}); }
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

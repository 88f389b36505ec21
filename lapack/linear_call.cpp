#include "lapack/linear_call.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "lapack/algorithms.hpp"
#include "lapack/check.hpp"

namespace semblas::lapack {
namespace {

using sched::Access;

/// The greatest magnitude of a real or imaginary part, and whether any element is 0.
struct Extremes {
  double greatest = 0;
  bool has_zero = false;
};

Extremes extremes_of(const MatrixView& a) {
  return with_scalar(a.element, [&]<Scalar T>(T) {
    Extremes found;
    for (Index j = 0; j < a.cols; ++j) {
      for (const T value : std::span(a.as<T>() + j * a.ld, a.rows)) {
        const double size = std::max(std::abs(std::real(value)), std::abs(std::imag(value)));
        found.greatest = std::max(found.greatest, size);
        found.has_zero = found.has_zero || value == T{};
      }
    }
    return found;
  });
}

device::Family family_of(const Request& request) {
  return request.writes_a() ? device::Family::factorization : device::Family::solve;
}

}  // namespace

LinearCall::LinearCall(const Request& request, const host::Library& host)
    : given_(request),
      host_(host),
      pivots_(request.pivots.rows, 1, Element::int64),
      tau_(request.routine == Routine::gels ? std::min(request.a.rows, request.a.cols)
                                            : request.tau.rows,
           1, request.a.element),
      own_(request) {
  own_.pivots = pivots_.view();
  own_.tau = tau_.view();
  if (request.factors()) {
    constexpr std::array stems{"getrf", "potrf", "", "geqrf"};
    panel_.emplace(host, request.a.element, stems[static_cast<std::size_t>(request.form())]);
    return;
  }
  copy_integers(request.pivots, own_.pivots);
  if (!request.tau.empty()) copy(request.tau, own_.tau);
}

bool LinearCall::is_for_gpus() const {
  const Routine routine = own_.routine;
  if (routine == Routine::gels) {
    const Range given{0, own_.op == Op::none ? own_.a.rows : own_.a.cols};
    const double size = extremes_of(own_.b.block(given, own_.b.all_cols())).greatest;
    const double least = std::sqrt(is_single(own_.a.element) ? std::numeric_limits<float>::min()
                                                             : std::numeric_limits<double>::min());
    if (size > 1 / least || (size > 0 && size < least)) return false;
  }
  if (own_.factors()) return panel_->exists();
  const std::span pivots(own_.pivots.as<Index>(), own_.pivots.rows);
  const auto is_outside = [&](Index pivot) { return pivot < 1 || pivot > own_.a.rows; };
  if (std::any_of(pivots.begin(), pivots.end(), is_outside)) return false;
  const bool tests_diagonal = routine == Routine::getri || routine == Routine::potri ||
                              (own_.form() == Form::triangle && own_.diag == Diag::non_unit);
  return !tests_diagonal || !extremes_of(own_.a.diagonal()).has_zero;
}

void LinearCall::deliver() const {
  if (!own_.factors()) return;
  copy_integers(own_.pivots, given_.pivots);
  if (!given_.tau.empty()) copy(own_.tau, given_.tau);
}

std::vector<sched::Operand> LinearCall::operands() const {
  std::vector<sched::Operand> all{
      {own_.a, own_.writes_a() ? Access::update : Access::read, own_.a_diagonals()}};
  if (own_.has_b()) all.push_back({own_.b, Access::update});
  return all;
}

device::SolverCall LinearCall::factorization() const {
  const Form form = own_.form();
  device::SolverCall call{form == Form::lu   ? device::Solver::getrf
                          : form == Form::qr ? device::Solver::geqrf
                                             : device::Solver::potrf,
                          own_.uplo};
  call.a = own_.a;
  if (own_.routine == Routine::gels && call.a.rows < call.a.cols)
    std::swap(call.a.rows, call.a.cols);
  return call;
}

device::HostWork LinearCall::other_work() const {
  device::HostWork work{.flops = own_.other_flops(),
                        .single_precision = is_single(own_.a.element),
                        .efficiency = own_.has_b() ? 0.7 : 0.5,
                        .family = family_of(own_)};
  for (const sched::Operand& operand : operands()) {
    work.streamed_bytes += operand.bytes() * (operand.writes() ? 2 : 1);
  }
  // Substitution is sequential, so much of A is read by one core.
  if (!own_.writes_a()) work.serial_bytes = operands().front().bytes() / 2;
  return work;
}

device::HostWork LinearCall::host_work() const {
  device::HostWork work = other_work();
  if (!own_.factors()) return work;
  const device::HostWork factoring = sched::host_work_of(factorization());
  const double at_peak = work.flops / work.efficiency + factoring.flops / factoring.efficiency;
  work.flops += factoring.flops;
  work.efficiency = work.flops / at_peak;
  return work;
}

sched::Plan LinearCall::plan(const sched::CostModel& model,
                             const sched::Situation& situation) const {
  sched::Situation after = situation;
  after.may_use_host = false;
  sched::Plan factoring;
  if (own_.factors()) {
    factoring = sched::plan_sweep(model, factorization(), situation);
    if (!own_.has_b()) return factoring;
    after.gpus = factoring.gpus;
    after.must_use_all_gpus = true;
    after.missing_bytes.front() = after.check_seconds = 0;
  }
  // Only the shape of the steps counts. An inverse has A as their input and as their result.
  const std::vector<sched::Operand> all = operands();
  Sequence steps(all.front(), all.back().view, own_.side);
  steps.result = all.back();
  if (!own_.has_b()) {
    after.missing_bytes.push_back(0);
    after.hashed_bytes.push_back(0);
  }
  steps.depth = std::min(own_.a.rows, own_.a.cols);
  steps.work = other_work();
  steps.device_efficiency = 0.7;
  // Each of two passes waits for every unknown or reflector in turn.
  steps.serial_seconds =
      static_cast<double>(steps.depth) * (own_.form() == Form::qr ? 1e-6 : 0.2e-6);
  sched::Plan plan = model.plan(steps, after);
  plan.seconds += factoring.seconds;
  plan.family = family_of(own_);
  return plan;
}

void LinearCall::compute(sched::Graph& graph, const sched::Plan& plan) const {
  const Request& r = own_;
  for (const MatrixView& column : {r.pivots, r.tau}) {
    if (column.empty()) continue;
    graph.lease({.view = column,
                 .access = r.factors() ? Access::write : Access::read,
                 .is_temporary = true});
  }
  Context context(graph, plan, host_, panel_ ? &*panel_ : nullptr, r.precision);
  switch (r.routine) {
    case Routine::getrf:
    case Routine::gesv:
    case Routine::getrs:
      if (r.factors()) getrf(context, r.a, r.pivots);
      if (r.has_b()) getrs(context, r.op, r.a, r.pivots, r.b);
      break;
    case Routine::potrf:
    case Routine::posv:
    case Routine::potrs:
      if (r.factors()) potrf(context, r.uplo, r.a);
      if (r.has_b()) potrs(context, r.uplo, r.a, r.b);
      break;
    case Routine::getri:
      return getri(context, r.a, r.pivots);
    case Routine::potri:
      return potri(context, r.uplo, r.a);
    case Routine::trtrs:
      return trtrs(context, {r.a, r.uplo, r.op, r.diag}, r.b);
    case Routine::trtri:
      return trtri(context, {r.a, r.uplo, Op::none, r.diag});
    case Routine::geqrf:
      geqrf(context, r.a, r.tau);
      break;
    case Routine::ormqr:
      return ormqr(context, r.side, r.op, r.a, r.tau, r.b);
    case Routine::orgqr:
      return orgqr(context, r.a, r.tau);
    case Routine::gels:
      gels(context, r.op, r.a, r.tau, r.b);
  }
  context.require_success();
}

std::function<double()> LinearCall::prepare_check() const { return check_residual(own_, host_); }

}  // namespace semblas::lapack

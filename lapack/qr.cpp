// Householder's A = Q R, and what follows from it.
#include <algorithm>
#include <cmath>
#include <limits>

#include "lapack/algorithms.hpp"
#include "lapack/tasks.hpp"

namespace semblas::lapack {
namespace {

using sched::AddTask;

/// Reflectors as geqrf leaves them, with workspace to apply them in blocks to `count` vectors.
class Reflectors {
 public:
  Reflectors(sched::Graph& graph, const MatrixView& a, const MatrixView& tau, Index width,
             Side side, Index count)
      : a_(a),
        tau_(tau),
        width_(width),
        side_(side),
        factors_(graph.workspace(2 * width, tau.rows, a.element)),
        work_(side == Side::left ? graph.workspace(width, count, a.element)
                                 : graph.workspace(count, width, a.element)) {}

  Index count() const { return tau_.rows; }
  Index block_count() const { return ceil_div(count(), width_); }
  Range block(Index i) const { return tau_.all_rows().step(i, width_); }
  /// The blocks that begin among these reflectors.
  Range blocks_in(Range k) const { return {ceil_div(k.begin, width_), ceil_div(k.end, width_)}; }

  sched::Task form(Range k) const { return task::form(product_of(k), tau_.block(k, {0, 1})); }
  /// Applies a block that has been formed to some columns of C, or on the right some rows.
  sched::Task apply(Range k, Op op, const MatrixView& c, Range vectors) const {
    const Range down{k.begin, a_.rows};
    const auto part = [&](const MatrixView& of, Range along) {
      return side_ == Side::left ? of.block(along, vectors) : of.block(vectors, along);
    };
    return task::apply(product_of(k), side_, op, part(c, down), part(work_, k - k.begin));
  }

 private:
  task::BlockReflector product_of(Range k) const {
    return {a_.block({k.begin, a_.rows}, k), factors_.block({0, 2 * k.size()}, k)};
  }

  MatrixView a_;
  MatrixView tau_;
  Index width_;
  Side side_;
  MatrixView factors_;
  MatrixView work_;
};

/// Blocks cost their width in columns to form, so they are narrow for few vectors or little memory.
Index width_for(Context& context, const MatrixView& a, Index reflectors, Index vectors) {
  const Index tile = context.graph().runtime().settings.tile;
  Index width = std::min(tile > 0 ? tile : vectors < 2048 ? 256 : 512, reflectors);
  for (const int gpu : context.gpus()) {
    const Index columns = context.graph().secure_memory(gpu) / (a.rows * a.element_bytes());
    width = std::clamp<Index>(columns / 16, 1, width);
  }
  return width;
}

/// Appends C = op(Q) C, or C op(Q). If C `is_identity`, its zeros are passed over.
void then_multiply(Context& context, Sequence& steps, Side side, Op op, const MatrixView& a,
                   const MatrixView& tau, bool is_identity = false) {
  sched::Graph& graph = context.graph();
  const MatrixView c = steps.result.view;
  const Index count = side == Side::left ? c.cols : c.rows;
  const Reflectors q(graph, a, tau, width_for(context, a, tau.rows, count), side, count);
  if (!graph.hold_operands(context.gpus())) graph.let_go();
  for (Index i = 0; i < q.block_count(); ++i) {
    graph.add(q.form(q.block(i)), context.gpus()[i % std::ssize(context.gpus())]);
    graph.keep_moving();
  }
  const bool goes_backward = (side == Side::left) == (op == Op::none);
  steps.then(q.count(), goes_backward, [=](Range indices, Range vectors, AddTask add) {
    const Range blocks = q.blocks_in(indices);
    for (Index i = 0; i < blocks.size(); ++i) {
      const Range k = q.block(goes_backward ? blocks.end - 1 - i : blocks.begin + i);
      const Range nonzero = is_identity ? vectors & Range{k.begin, count} : vectors;
      if (!nonzero.empty()) add(q.apply(k, op, c, nonzero));
    }
  });
}

/// Whether the columns that became R's diagonal had norms that a sum of squares gets right. LAPACK
/// scales the others, and cuSOLVER is not known to.
bool is_well_scaled(const MatrixView& a, bool may_be_singular) {
  return with_scalar(a.element, [&]<Scalar T>(T) {
    using Limits = std::numeric_limits<Real<T>>;
    const Real<T> least = std::sqrt(Limits::min() / Limits::epsilon());
    for (Index j = 0; j < std::min(a.rows, a.cols); ++j) {
      const std::span column(a.as<T>() + j + j * a.ld, a.rows - j);
      const Real<T> size = std::abs(column.front());
      if (size > least && size < 1 / least) continue;
      const auto is_zero = [](T value) { return value == T{}; };
      if (!may_be_singular || !std::all_of(column.begin(), column.end(), is_zero)) return false;
    }
    return true;
  });
}

/// Waits for the factors in `a`, and leaves the call to the host unless they are well scaled.
void require_well_scaled(Context& context, const MatrixView& a, bool may_be_singular) {
  context.graph().bring_home(a);
  bool is_well = true;
  context.graph().runtime().driver->cores().run(
      {}, 1, [&](Index /*part*/) { is_well = is_well_scaled(a, may_be_singular); });
  if (!is_well) throw sched::Declined();
}

/// Says whether cuSOLVER may have had a part in it.
bool factor(Context& context, const MatrixView& a, const MatrixView& tau) {
  sched::Sweep sweep = context.sweep({.routine = device::Solver::geqrf, .a = a});
  std::optional<Reflectors> q;
  if (sweep.width() < a.cols) q.emplace(context.graph(), a, tau, sweep.width(), Side::left, a.cols);
  for (const Range k : sweep.panels()) {
    sweep.factor(context.panel({.routine = device::Solver::geqrf,
                                .a = a.block({k.begin, a.rows}, k),
                                .values = tau.block(k, {0, 1})}));
    if (k.end == a.cols) continue;
    sweep.complete(q->form(k));
    // A_j = H_k^H A_j
    sweep.update([&, k](Range j, AddTask add) { add(q->apply(k, adjoint_of(a.element), a, j)); });
  }
  sweep.run();
  return !sweep.room().empty();
}

}  // namespace

void geqrf(Context& context, const MatrixView& a, const MatrixView& tau) {
  if (factor(context, a, tau)) require_well_scaled(context, a, /*may_be_singular=*/true);
}

void ormqr(Context& context, Side side, Op op, const MatrixView& a, const MatrixView& tau,
           const MatrixView& c) {
  Sequence steps({a, sched::Access::read, diagonals::strictly_lower}, c, side);
  then_multiply(context, steps, side, op, a, tau);
  context.run(steps);
}

void orgqr(Context& context, const MatrixView& a, const MatrixView& tau) {
  const MatrixView q = context.graph().workspace(a.rows, a.cols, a.element);
  Sequence steps({a}, q);
  steps.then_set_identity();
  then_multiply(context, steps, Side::left, Op::none, a, tau, /*is_identity=*/true);
  context.run(steps, /*is_final=*/false);
  context.copy(q, Op::none, a, diagonals::all);
}

// The LQ factorization of a wide A is the adjoint of the QR factorization of A^H.
void gels(Context& context, Op op, const MatrixView& a, const MatrixView& tau,
          const MatrixView& b) {
  const Op adjoint = adjoint_of(a.element);
  const bool is_wide = a.rows < a.cols;
  const MatrixView tall = is_wide ? context.graph().workspace(a.cols, a.rows, a.element) : a;
  if (is_wide) context.copy(a, adjoint, tall, diagonals::all, /*is_final=*/false);
  factor(context, tall, tau);
  if (is_wide) context.copy(tall, adjoint, a, diagonals::all);

  const Range top = tall.all_cols();
  const MatrixView r = tall.block(top, top);
  const MatrixView x = b.block(top, b.all_cols());
  Sequence steps({tall}, b);
  if ((op == Op::none) != is_wide) {
    // Least squares: X = R^-1 Q^H B
    then_multiply(context, steps, Side::left, adjoint, tall, tau);
    steps.then_solve(Triangle{r, Uplo::upper}.solve(x), context.host());
  } else {
    // Least norm: X = Q R^-H B
    steps.then_solve(Triangle{r, Uplo::upper, adjoint}.solve(x), context.host());
    steps.then(0, false, [&](Range /*indices*/, Range cols, AddTask add) {
      if (b.rows > top.end) add(task::set(b.block(b.all_rows().after(top), cols)));
    });
    then_multiply(context, steps, Side::left, Op::none, tall, tau);
  }
  context.run(steps);
  require_well_scaled(context, a, /*may_be_singular=*/false);
}

}  // namespace semblas::lapack

// LU with partial pivoting, P A = L U, and what follows from it.
#include "blas/level3.hpp"
#include "lapack/algorithms.hpp"
#include "lapack/tasks.hpp"

namespace semblas::lapack {
namespace {

using device::Direction;

Triangle l_of(const MatrixView& a, Op op = Op::none) { return {a, Uplo::lower, op, Diag::unit}; }
Triangle u_of(const MatrixView& a, Op op = Op::none) { return {a, Uplo::upper, op}; }

}  // namespace

void getrf(Context& context, const MatrixView& a, const MatrixView& pivots) {
  sched::Sweep sweep = context.sweep({.routine = device::Solver::getrf, .a = a});
  for (const Range k : sweep.panels()) {
    const Range down{k.begin, a.rows};
    const Range below = down.after(k);
    const MatrixView own_pivots = pivots.block(k, {0, 1});
    sweep.factor(context.panel({.routine = device::Solver::getrf,
                                .a = a.block(down, k),
                                .pivots = own_pivots,
                                .pivot_offset = k.begin}));
    sweep.update([=, &context](Range j, sched::AddTask add) {
      add(task::swap_rows(a.block(down, j), own_pivots, k.begin));
      // U_kj = L_kk^-1 A_kj;  A_ij -= L_ik U_kj
      add(blas::task_for(l_of(a.block(k, k)).solve(a.block(k, j)), context.host()));
      if (below.empty()) return;
      add(context.subtract({.a = a.block(below, k), .b = a.block(k, j), .c = a.block(below, j)}));
    });
    const Range later = pivots.all_rows().after(k);
    if (later.empty()) continue;
    sweep.revisit(task::swap_rows(a.block(below, k), pivots.block(later, {0, 1}), k.end));
  }
  sweep.run();
}

void getrs(Context& context, Op op, const MatrixView& a, const MatrixView& pivots,
           const MatrixView& b) {
  Sequence steps({a}, b);
  if (op == Op::none) {
    steps.then_swap(pivots, Direction::forward);
    steps.then_solve(l_of(a).solve(b), context.host());
    steps.then_solve(u_of(a).solve(b), context.host());
  } else {
    steps.then_solve(u_of(a, op).solve(b), context.host());
    steps.then_solve(l_of(a, op).solve(b), context.host());
    steps.then_swap(pivots, Direction::backward);
  }
  context.run(steps);
}

// By A^T X^T = I, so that the residual X A - I is small, as it is from LAPACK.
void getri(Context& context, const MatrixView& a, const MatrixView& pivots) {
  const MatrixView x = context.graph().workspace(a.rows, a.cols, a.element);
  Sequence steps({a}, x);
  steps.then_set_identity();
  steps.then_solve(u_of(a, Op::transpose).solve(x), context.host(), /*is_lower_triangle=*/true);
  steps.then_solve(l_of(a, Op::transpose).solve(x), context.host());
  steps.then_swap(pivots, Direction::backward);
  context.run(steps, /*is_final=*/false);
  context.copy(x, Op::transpose, a, diagonals::all);
}

}  // namespace semblas::lapack

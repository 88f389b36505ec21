// Cholesky's A = L L^H, and what follows from it. The upper triangle holds L^H.
#include "blas/level3.hpp"
#include "blas/pieces.hpp"
#include "lapack/algorithms.hpp"
#include "lapack/tasks.hpp"

namespace semblas::lapack {
namespace {

/// L, or with `is_adjoint` L^H.
Triangle factor_of(const MatrixView& a, Uplo uplo, bool is_adjoint) {
  return {a, uplo, is_adjoint == (uplo == Uplo::lower) ? adjoint_of(a.element) : Op::none};
}

Kernel rank_k_of(Element element) { return is_complex(element) ? Kernel::herk : Kernel::syrk; }

/// The steps of the factorization on blocks of L, whichever triangle holds it.
struct Blocks {
  MatrixView a;
  Uplo uplo;

  bool is_lower() const { return uplo == Uplo::lower; }
  /// L_ij, or its adjoint.
  MatrixView operator()(Range i, Range j) const {
    return is_lower() ? a.block(i, j) : a.block(j, i);
  }
  /// A_ik L_kk^-H
  BlasCall quotient(Range i, Range k) const {
    return Triangle{a.block(k, k), uplo, adjoint_of(a.element)}.solve(
        (*this)(i, k), is_lower() ? Side::right : Side::left);
  }
  /// L_ik L_jk^H, for A_ij.
  BlasCall product(Range i, Range j, Range k) const {
    const Op adjoint = adjoint_of(a.element);
    BlasCall call{.op_a = is_lower() ? Op::none : adjoint,
                  .a = (*this)(is_lower() ? i : j, k),
                  .c = (*this)(i, j)};
    if (i == j) {
      call.kernel = rank_k_of(a.element);
      call.uplo = uplo;
    } else {
      call.op_b = is_lower() ? adjoint : Op::none;
      call.b = (*this)(is_lower() ? j : i, k);
    }
    return call;
  }
};

/// A = Y^H Y for a lower triangular Y: LAPACK's lauum.
class Gram final : public sched::Job {
 public:
  Gram(const MatrixView& y, Uplo uplo, const MatrixView& a, const host::Library& host)
      : call_{.kernel = rank_k_of(a.element),
              .uplo = uplo,
              .op_a = adjoint_of(a.element),
              .a = y,
              .c = a},
        host_(host) {
    result = {a, sched::Access::write, call_.c_diagonals()};
    inputs = {{{y}, sched::Follows::both}};
    depth = y.rows;
    is_backward = true;
  }

  // Y's last rows reach all of A, and so come first. Earlier ones reach only its leading part.
  void tasks(const sched::Piece& piece, sched::AddTask add) const override {
    const Index sum = piece.depth.begin + piece.depth.end;
    for_each_slab(piece.depth, depth, [&](Range mirrored) {
      const Range k{sum - mirrored.end, sum - mirrored.begin};
      const Range reached{0, k.end};
      const sched::Piece part{piece.rows & reached, piece.cols & reached, k, k.end == depth};
      if (part.rows.empty() || part.cols.empty()) return;
      blas::for_each_call(call_, part,
                          [&](const BlasCall& call) { add(blas::task_for(call, host_)); });
    });
  }

 private:
  BlasCall call_;
  const host::Library& host_;
};

}  // namespace

void potrf(Context& context, Uplo uplo, const MatrixView& a) {
  const Blocks l{a, uplo};
  sched::Sweep sweep = context.sweep({.routine = device::Solver::potrf, .uplo = uplo, .a = a});
  for (const Range k : sweep.panels()) {
    const Range below = a.all_rows().after(k);
    // A_kk = L_kk L_kk^H
    sweep.factor(context.panel({.routine = device::Solver::potrf, .uplo = uplo, .a = l(k, k)}));
    if (below.empty()) continue;
    // L_ik = A_ik L_kk^-H
    sweep.complete(blas::task_for(l.quotient(below, k), context.host()));
    // A_ij -= L_ik L_jk^H
    const auto update = [=, &context](Range j, sched::AddTask add) {
      for (const Range i : {j, below.after(j)}) {
        if (!i.empty()) add(context.subtract(l.product(i, j, k)));
      }
    };
    sweep.update([=, &context](Range j, sched::AddTask add) {
      if (context.precision() == Precision::full) return update(j, add);
      // Only gemm has a lower precision, so it gets most of the triangle.
      for_each_slab(j, a.rows, [&](Range slab) { update(slab, add); });
    });
  }
  sweep.run();
}

void potrs(Context& context, Uplo uplo, const MatrixView& a, const MatrixView& b) {
  Sequence steps(factor_of(a, uplo, false).operand(), b);
  steps.then_solve(factor_of(a, uplo, false).solve(b), context.host());
  steps.then_solve(factor_of(a, uplo, true).solve(b), context.host());
  context.run(steps);
}

void potri(Context& context, Uplo uplo, const MatrixView& a) {
  Gram product(lower_inverse(context, factor_of(a, uplo, false)), uplo, a, context.host());
  context.run(product);
}

}  // namespace semblas::lapack

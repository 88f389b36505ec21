// The factorizations, and what follows from them, as tasks. Views lie within the graph's operands.
#pragma once

#include <vector>

#include "host/lapack.hpp"
#include "lapack/request.hpp"
#include "lapack/sequence.hpp"

namespace semblas::lapack {

/// What the algorithms of one call share.
class Context {
 public:
  /// `panel` is the host's routine for the factorization, if the call has one.
  Context(sched::Graph& graph, const sched::Plan& plan, const host::Library& host,
          const host::LapackRoutine* panel, Precision precision)
      : graph_(graph), plan_(plan), host_(host), panel_(panel), precision_(precision) {}

  sched::Graph& graph() { return graph_; }
  const host::Library& host() const { return host_; }
  Precision precision() const { return precision_; }
  const std::vector<int>& gpus() const { return plan_.gpus; }

  /// As sched::Sweep::fill, for the sweep to come.
  void fill(std::function<void(Range strips)> fill) { fill_ = std::move(fill); }
  /// At most once for a call.
  sched::Sweep sweep(device::SolverCall whole);
  /// The task for the sweep's next panel. `call` needs no `info` or `room`.
  sched::Task panel(device::SolverCall call);
  /// Throws sched::Declined unless every panel went well.
  void require_success();

  /// C -= op_a(A) op_b(B), or op_a(A) op_a(A)^H in a triangle: a factorization's trailing update.
  sched::Task subtract(BlasCall product) const;
  /// A result that is not `final` stays on the GPUs.
  void run(sched::Job& job, bool is_final = true);
  /// to = op(from) on some diagonals of `to`.
  void copy(const MatrixView& from, Op op, const MatrixView& to, Range which, bool is_final = true);

 private:
  sched::Graph& graph_;
  const sched::Plan& plan_;
  const host::Library& host_;
  const host::LapackRoutine* panel_;
  Precision precision_;
  std::function<void(Range)> fill_;
  MatrixView status_;  ///< An int32 for each panel.
  MatrixView room_;
  Index panel_count_ = 0;
};

// Pivots are int64.
void getrf(Context& context, const MatrixView& a, const MatrixView& pivots);
void getrs(Context& context, Op op, const MatrixView& a, const MatrixView& pivots,
           const MatrixView& b);
void getri(Context& context, const MatrixView& a, const MatrixView& pivots);

void potrf(Context& context, Uplo uplo, const MatrixView& a);
void potrs(Context& context, Uplo uplo, const MatrixView& a, const MatrixView& b);
void potri(Context& context, Uplo uplo, const MatrixView& a);

/// A triangular matrix, and what is applied to it.
struct Triangle {
  MatrixView a;
  Uplo uplo;
  Op op = Op::none;
  Diag diag = Diag::non_unit;

  /// B = op(A)^-1 B, or B op(A)^-1.
  BlasCall solve(const MatrixView& b, Side side = Side::left) const {
    return {.kernel = Kernel::trsm,
            .side = side,
            .uplo = uplo,
            .op_a = op,
            .diag = diag,
            .a = a,
            .c = b};
  }
  sched::Operand operand() const { return {a, sched::Access::read, solve({}).a_diagonals()}; }
};
void trtrs(Context& context, const Triangle& triangle, const MatrixView& b);
void trtri(Context& context, Triangle triangle);
/// The inverse of a triangle that its Op makes a lower one, in a workspace, with its zeros.
MatrixView lower_inverse(Context& context, const Triangle& triangle);

void geqrf(Context& context, const MatrixView& a, const MatrixView& tau);
void ormqr(Context& context, Side side, Op op, const MatrixView& a, const MatrixView& tau,
           const MatrixView& c);
void orgqr(Context& context, const MatrixView& a, const MatrixView& tau);
/// `tau` receives that of A's QR or LQ factorization.
void gels(Context& context, Op op, const MatrixView& a, const MatrixView& tau, const MatrixView& b);

}  // namespace semblas::lapack

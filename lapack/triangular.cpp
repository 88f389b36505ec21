// Solves with a triangular matrix, and its inverse.
#include "lapack/algorithms.hpp"

namespace semblas::lapack {

void trtrs(Context& context, const Triangle& triangle, const MatrixView& b) {
  Sequence steps(triangle.operand(), b);
  steps.then_solve(triangle.solve(b), context.host());
  context.run(steps);
}

MatrixView lower_inverse(Context& context, const Triangle& triangle) {
  const MatrixView x =
      context.graph().workspace(triangle.a.rows, triangle.a.cols, triangle.a.element);
  Sequence steps(triangle.operand(), x);
  steps.then_set_identity();
  steps.then_solve(triangle.solve(x), context.host(), /*is_lower_triangle=*/true);
  context.run(steps, /*is_final=*/false);
  return x;
}

void trtri(Context& context, Triangle triangle) {
  triangle.op = triangle.uplo == Uplo::lower ? Op::none : Op::transpose;
  context.copy(lower_inverse(context, triangle), triangle.op, triangle.a,
               triangle.operand().diagonals);
}

}  // namespace semblas::lapack

#include "host/gemmt.hpp"

#include <array>
#include <cstring>

namespace semblas::host {
namespace {

constexpr Index leaf_order = 24;

/// The product that gives C(rows, cols).
BlasCall block_of(const BlasCall& call, Range rows, Range cols) {
  const Range sum{0, call.alpha == 0.0 ? 0 : call.depth()};  // Some kernels would form 0 * NaN.
  BlasCall block = call;
  block.kernel = Kernel::gemm;
  block.a = call.op_a == Op::none ? call.a.block(rows, sum) : call.a.block(sum, rows);
  block.b = call.op_b == Op::none ? call.b.block(sum, cols) : call.b.block(cols, sum);
  block.c = call.c.block(rows, cols);
  return block;
}

void copy_triangle(Uplo uplo, const MatrixView& from, const MatrixView& to) {
  for (Index j = 0; j < from.cols; ++j) {
    const Range rows = uplo == Uplo::lower ? Range{j, from.rows} : Range{0, j + 1};
    std::memcpy(to.at(rows.begin, j), from.at(rows.begin, j),
                static_cast<std::size_t>(rows.size() * from.element_bytes()));
  }
}

/// A small block on the diagonal is computed whole, in a copy.
void update_leaf(BlasCall block, const Library& library) {
  std::array<AnyScalar, leaf_order * leaf_order> square{};
  const MatrixView c = block.c;
  block.c = {reinterpret_cast<std::byte*>(square.data()), c.rows, c.cols, c.rows, c.element};
  if (block.reads_c()) copy_triangle(block.uplo, c, block.c);
  library.run(block);
  copy_triangle(block.uplo, block.c, c);
}

void update(const BlasCall& call, Range diagonal, const Library& library) {
  if (diagonal.size() <= leaf_order) {
    return update_leaf(block_of(call, diagonal, diagonal), library);
  }
  const Index half = (diagonal.size() / leaf_order + 1) / 2 * leaf_order;
  const Range first{diagonal.begin, diagonal.begin + half};
  const Range second{first.end, diagonal.end};
  update(call, first, library);
  library.run(call.uplo == Uplo::lower ? block_of(call, second, first)
                                       : block_of(call, first, second));
  update(call, second, library);
}

}  // namespace

void gemmt_by_gemm(const BlasCall& call, const Library& library) {
  update(call, call.c.all_rows(), library);
}

}  // namespace semblas::host

// Runs the functors on a GPU: the only code that nvcc compiles.
#include <algorithm>

#include "device/cuda/functors.hpp"

namespace semblas::device::cuda {
namespace {

constexpr Index block_threads = 256;
constexpr Index max_blocks = 65535;  // In the grid's second dimension.

/// Rows vary fastest, so that a warp touches neighbouring elements.
template <class Body>
__global__ void for_each_index(Index m, Index n, Body body) {
  const Index first_row = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  const Index first_col = Index{blockIdx.y} * blockDim.y + threadIdx.y;
  for (Index j = first_col; j < n; j += Index{gridDim.y} * blockDim.y) {
    for (Index i = first_row; i < m; i += Index{gridDim.x} * blockDim.x) body(i, j);
  }
}

unsigned blocks_for(Index indices, Index threads) {
  return static_cast<unsigned>(std::min(ceil_div(indices, threads), max_blocks));
}

}  // namespace

cudaError_t launch(cudaStream_t stream, Index m, Index n, const Functor& functor) {
  // A block is as tall as the grid allows, so that a single row keeps its threads busy too.
  unsigned rows = block_threads;
  while (rows / 2 >= m) rows /= 2;
  const dim3 block(rows, block_threads / rows);
  // Four columns to a thread make up for the cost of starting it.
  const dim3 grid(blocks_for(m, block.x), blocks_for(n, Index{block.y} * (m > 1 ? 4 : 1)));
  std::visit([&](const auto& body) { for_each_index<<<grid, block, 0, stream>>>(m, n, body); },
             functor);
  return cudaGetLastError();
}

}  // namespace semblas::device::cuda

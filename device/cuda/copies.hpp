// Copies whole matrices with the copy engines, in as few CUDA calls as their layout allows.
#pragma once

#include <cuda_runtime_api.h>

#include "core/matrix_view.hpp"

namespace semblas::device::cuda {

/// Between pinned memory and a GPU.
void copy_over_link(cudaStream_t stream, const MatrixView& from, const MatrixView& to,
                    cudaMemcpyKind direction);

/// Between two different GPUs. Without peer access, CUDA goes through the host.
void copy_between_gpus(cudaStream_t stream, int from_ordinal, const MatrixView& from,
                       int to_ordinal, const MatrixView& to);

}  // namespace semblas::device::cuda

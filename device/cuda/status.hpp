// Turns the statuses of CUDA and cuBLAS into DeviceError.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

namespace semblas::device::cuda {

/// Whether this error stays, so that all later work on the GPU fails.
bool is_sticky(cudaError_t status);

/// Unless all is well, clears this thread's last error and throws "cannot ACTION: CAUSE".
void check(cudaError_t status, const char* action);
void check(cublasStatus_t status, const char* action);

/// For a call whose failure needs no remedy: clears this thread's last error if it failed.
bool succeeded(cudaError_t status) noexcept;
inline bool succeeded(cublasStatus_t status) noexcept { return status == CUBLAS_STATUS_SUCCESS; }

}  // namespace semblas::device::cuda

// The functions of cuSOLVER that we call. All are in CUDA 12.0.
#pragma once

#include <cusolverDn.h>

// clang-format off
#define SEMBLAS_CUSOLVER_FUNCTIONS(X)                                                              \
  X(cusolverDnCreate) X(cusolverDnDestroy) X(cusolverDnSetStream)                                  \
  X(cusolverDnCreateParams) X(cusolverDnDestroyParams)                                             \
  X(cusolverDnXgetrf) X(cusolverDnXgetrf_bufferSize)                                               \
  X(cusolverDnXpotrf) X(cusolverDnXpotrf_bufferSize)                                               \
  X(cusolverDnXgeqrf) X(cusolverDnXgeqrf_bufferSize)                                               \
  X(cusolverDnXsyevd) X(cusolverDnXsyevd_bufferSize)                                               \
  X(cusolverDnXgesvd) X(cusolverDnXgesvd_bufferSize)
// clang-format on

namespace semblas::device::cuda {

struct CusolverFunctions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define SEMBLAS_MEMBER(name) decltype(&::name) name;
  SEMBLAS_CUSOLVER_FUNCTIONS(SEMBLAS_MEMBER)
#undef SEMBLAS_MEMBER
};

/// Loads the library at the first call, so that a program which only uses BLAS never needs it. Null
/// if that failed, and once the library has been finalized at exit. Each module defines it.
const CusolverFunctions* load_cusolver();

}  // namespace semblas::device::cuda

// Every spelling of dgemm, by the kind of its arguments.
#pragma once

// clang-format off
#define FORTRAN_NAMES(X) \
  X(dgemm_) X(dgemm) X(DGEMM) X(dgemm_64_) X(dgemm_64) X(DGEMM_64) \
  X(scipy_dgemm_) X(scipy_dgemm_64_)
#define C_NAMES(X) \
  X(cblas_dgemm) X(cblas_dgemm64_) X(cblas_dgemm_64) X(scipy_cblas_dgemm) X(scipy_cblas_dgemm64_)
// clang-format on

extern const char* last_called;

/// Not the BLAS routine of this name.
double cher(double x, int factor);

// Our own kernels, as functors that a GPU and the simulator both run.
//
// A functor holds only values and device pointers. It is called once for each index (i, j) of an
// m x n grid, in any order or all at once, and `accesses` declares all that those calls touch.
// Its body may use nothing of the standard library, whose functions do not exist on a GPU.
#pragma once

#include <cuComplex.h>
#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>
#include <variant>

#include "core/matrix_view.hpp"

namespace semblas::device::cuda {

/// Some diagonals of a matrix on the device. Copies name any element of the right size.
struct Access {
  MatrixView view;
  Range diagonals = diagonals::all;
  bool is_read = false;
  bool is_written = false;
};

/// The type that CUDA has for a scalar type. The complex ones are aligned to their size.
template <Scalar T>
using DeviceScalar =
    std::conditional_t<RealScalar<T>, T,
                       std::conditional_t<sizeof(T) == 8, cuFloatComplex, cuDoubleComplex>>;

template <Scalar T>
DeviceScalar<T> device_scalar(AnyScalar value) {
  if constexpr (RealScalar<T>) {
    return scalar_cast<T>(value);
  } else {
    return {static_cast<Real<T>>(value.real()), static_cast<Real<T>>(value.imag())};
  }
}

/// A column-major matrix in device memory, whose shape is the grid's.
template <Scalar T>
struct Matrix {
  DeviceScalar<T>* data = nullptr;
  Index ld = 1;

  static Matrix of(const MatrixView& view) { return {view.as<DeviceScalar<T>>(), view.ld}; }
  MatrixView view(Index m, Index n) const {
    return {reinterpret_cast<std::byte*>(data), m, n, ld, element_of<T>};
  }
  __host__ __device__ DeviceScalar<T>& operator()(Index i, Index j) const {
    return data[i + j * ld];
  }
};

__host__ __device__ inline bool is_within(Range diagonals, Index i, Index j) {
  return diagonals.begin <= i - j && i - j < diagonals.end;
}

template <RealScalar T>
__host__ __device__ T multiply_add(T a, T b, T c) {
  return a * b + c;
}
__host__ __device__ inline auto multiply_add(cuFloatComplex a, cuFloatComplex b, cuFloatComplex c) {
  return cuCfmaf(a, b, c);
}
__host__ __device__ inline auto multiply_add(cuDoubleComplex a, cuDoubleComplex b,
                                             cuDoubleComplex c) {
  return cuCfma(a, b, c);
}

/// to = from on some diagonals, bit for bit, for any element of the size of T.
template <Scalar T>
struct CopyBand {
  Matrix<T> from;
  Matrix<T> to;
  Range diagonals;

  __host__ __device__ void operator()(Index i, Index j) const {
    if (is_within(diagonals, i, j)) to(i, j) = from(i, j);
  }
  std::array<Access, 2> accesses(Index m, Index n) const {
    return {{{.view = from.view(m, n), .diagonals = diagonals, .is_read = true},
             {.view = to.view(m, n), .diagonals = diagonals, .is_written = true}}};
  }
};

/// c = product + beta c on some diagonals. Unless `reads_c`, which means beta = 0, c = product.
template <Scalar T>
struct UpdateBand {
  Matrix<T> product;
  Matrix<T> c;
  Range diagonals;
  DeviceScalar<T> beta;
  bool reads_c;

  __host__ __device__ void operator()(Index i, Index j) const {
    if (!is_within(diagonals, i, j)) return;
    c(i, j) = reads_c ? multiply_add(beta, c(i, j), product(i, j)) : product(i, j);
  }
  std::array<Access, 2> accesses(Index m, Index n) const {
    return {
        {{.view = product.view(m, n), .diagonals = diagonals, .is_read = true},
         {.view = c.view(m, n), .diagonals = diagonals, .is_read = reads_c, .is_written = true}}};
  }
};

/// Every kernel that we have. Both modules compile `launch` from this list.
using Functor = std::variant<CopyBand<float>, CopyBand<double>, CopyBand<std::complex<double>>,
                             UpdateBand<float>, UpdateBand<double>, UpdateBand<std::complex<float>>,
                             UpdateBand<std::complex<double>>>;

/// Queues `functor` for a grid that is not empty, on a stream of the current device. Returns the
/// status of the launch. Each module defines it.
cudaError_t launch(cudaStream_t stream, Index m, Index n, const Functor& functor);

}  // namespace semblas::device::cuda

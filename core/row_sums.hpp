// Sums along the rows of a matrix that the BLAS lacks, in one body for the host and the GPUs.
#pragma once

#include <cmath>

#include "core/blas_call.hpp"

#ifdef __CUDACC__
#define SEMBLAS_ANYWHERE __host__ __device__
#else
#define SEMBLAS_ANYWHERE
#endif

namespace semblas {

/// With an empty `x`, adds |op(A)| 1 to `sums`, a column of doubles. Otherwise subtracts op(A) X
/// from `sums`, to about 106 bits. Then that is in double precision, real or complex like A, and
/// its columns 2 j and 2 j + 1 are the leading and trailing bits of column j.
struct RowSums {
  MatrixView a;
  Range diagonals = diagonals::all;  ///< The others are not read.
  bool is_adjoint = false;           ///< What op is.
  /// The elements (i, j) with this i - j are taken as real: a Hermitian matrix's diagonal.
  Index real_diagonal = diagonals::far;
  MatrixView x;
  MatrixView sums;

  Index depth() const { return is_adjoint ? a.rows : a.cols; }
  /// The shape of the result.
  MatrixView grid() const { return sums.block(sums.all_rows(), {0, std::max<Index>(x.cols, 1)}); }
};

/// Computes element (i, j) of the result. T is the type of A's real parts.
template <RealScalar T>
struct SumRow {
  RowSums call;
  Index parts = is_complex(call.a.element) ? 2 : 1;

  SEMBLAS_ANYWHERE void operator()(Index i, Index j) const {
    auto* const sums = reinterpret_cast<double*>(call.sums.data);
    if (call.x.cols == 0) {
      double sum = 0;
      for_each_in_row(i, [&](Index /*k*/, double re, double im) {
        sum += parts == 1 ? ::fabs(re) : ::sqrt(re * re + im * im);
      });
      sums[i] += sum;
      return;
    }
    const T* const x = reinterpret_cast<const T*>(call.x.data) + j * call.x.ld * parts;
    for (Index part = 0; part < parts; ++part) {
      double* const high = sums + (i + 2 * j * call.sums.ld) * parts + part;
      double* const low = high + call.sums.ld * parts;
      Pair sum{*high, *low};
      for_each_in_row(i, [&](Index k, double re, double im) {
        sum.add_product(-re, x[k * parts + part]);
        if (parts == 2) sum.add_product(part == 0 ? im : -im, x[2 * k + 1 - part]);
      });
      *high = sum.high;
      *low = sum.low;
    }
  }

 private:
  /// Ogita, Rump and Oishi's Dot2: `low` collects the exact errors of what goes into `high`.
  struct Pair {
    double high;
    double low;

    SEMBLAS_ANYWHERE void add_product(double a, double b) {
      const double product = ::fma(a, b, 0.);  // A compiler might fuse a * b with the sums below.
      const double sum = high + product;
      const double taken = sum - high;
      low += (high - (sum - taken)) + (product - taken) + ::fma(a, b, -product);
      high = sum;
    }
  };

  template <class Visit>
  SEMBLAS_ANYWHERE void for_each_in_row(Index i, const Visit& visit) const {
    const bool is_adjoint = call.is_adjoint;
    const Index first = is_adjoint ? i + call.diagonals.begin : i + 1 - call.diagonals.end;
    const Index last = first + (call.diagonals.end - call.diagonals.begin);
    const Index depth = is_adjoint ? call.a.rows : call.a.cols;
    const Index end = last < depth ? last : depth;
    const Index real = is_adjoint ? i + call.real_diagonal : i - call.real_diagonal;
    const Index step = (is_adjoint ? 1 : call.a.ld) * parts;
    const T* const row =
        reinterpret_cast<const T*>(call.a.data) + i * (is_adjoint ? call.a.ld : 1) * parts;
    for (Index k = first > 0 ? first : 0; k < end; ++k) {
      const double im = parts == 1 || k == real ? 0 : row[k * step + 1];
      visit(k, row[k * step], is_adjoint ? -im : im);
    }
  }
};

}  // namespace semblas

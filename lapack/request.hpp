// One call of LAPACK's linear solvers as a value.
#pragma once

#include <cstdint>

#include "core/blas_call.hpp"

namespace semblas::lapack {

/// The real names stand for unmqr and ungqr too. Each has a row in request.cpp.
enum class Routine : std::uint8_t {
  getrf,
  getrs,
  gesv,
  getri,
  potrf,
  potrs,
  posv,
  potri,
  trtrs,
  trtri,
  geqrf,
  ormqr,
  orgqr,
  gels
};

/// How A is factored, or is to be.
enum class Form : std::uint8_t { lu, cholesky, triangle, qr };

/// Valid by LAPACK's rules. What a routine has no argument for keeps its default.
struct Request {
  Routine routine = Routine::getrf;
  Side side = Side::left;
  Uplo uplo = Uplo::lower;
  Op op = Op::none;  ///< Never Op::adjoint for a real routine.
  Diag diag = Diag::non_unit;
  MatrixView a;
  MatrixView b;       ///< ormqr's C. For gels it has max(m, n) rows.
  MatrixView pivots;  ///< A column of int32 or int64.
  MatrixView tau;     ///< A column, with one element for each reflector.
  /// What the GPUs may round the factors of getrf's and potrf's trailing products to.
  Precision precision = Precision::full;

  /// The name without its precision.
  const char* stem() const;
  Form form() const;
  bool factors() const;
  bool has_b() const;
  bool writes_a() const { return factors() || !has_b(); }
  /// The diagonals of A that it refers to.
  Range a_diagonals() const;
  /// Whether there is nothing to compute.
  bool is_trivial() const;
  /// Real flops, by the usual counts: of the factorization, and of all else.
  double factor_flops() const;
  double other_flops() const;
  double flops() const { return factor_flops() + other_flops(); }
};

}  // namespace semblas::lapack

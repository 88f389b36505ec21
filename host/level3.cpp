#include "host/level3.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

namespace semblas::host {
namespace {

static_assert(std::endian::native == std::endian::little,
              "a pointer to a small 64-bit integer must serve as one to a 32-bit integer");

/// Nothing follows a single column, so its leading dimension need only be legal.
Index leading_dimension(const MatrixView& view) {
  return std::max<Index>(1, view.cols > 1 ? view.ld : view.rows);
}

/// A scalar in the call's precision. Its address also serves as that of its real part.
class TypedScalar {
 public:
  TypedScalar(AnyScalar value, Element element)
      : double_(value), single_(is_single(element) ? value : 0), is_single_(is_single(element)) {}
  const void* address() const { return is_single_ ? static_cast<const void*>(&single_) : &double_; }

 private:
  std::complex<double> double_;
  std::complex<float> single_;
  bool is_single_;
};

const char* letter(Op op) { return op == Op::none ? "N" : op == Op::transpose ? "T" : "C"; }
const char* letter(Side side) { return side == Side::left ? "L" : "R"; }
const char* letter(Uplo uplo) { return uplo == Uplo::lower ? "L" : "U"; }
const char* letter(Diag diag) { return diag == Diag::unit ? "U" : "N"; }

template <class... Args>
void invoke(void* routine, Args... args) {
  reinterpret_cast<void (*)(Args...)>(routine)(args...);
}

}  // namespace

std::string routine_name(Kernel kernel, Element element) {
  constexpr std::array names{"gemm", "gemmt", "symm",  "hemm", "syrk",
                             "herk", "syr2k", "her2k", "trmm", "trsm"};
  return "sdcz"[static_cast<std::size_t>(element)] +
         std::string(names[static_cast<std::size_t>(kernel)]);
}

bool fits_32_bits(const BlasCall& call) {
  const auto fits = [](const MatrixView& view) {
    return std::max(leading_dimension(view), view.cols) <= std::numeric_limits<std::int32_t>::max();
  };
  return fits(call.a) && fits(call.c) && (!call.has_b() || fits(call.b));
}

void call_fortran(void* routine, const BlasCall& call) {
  const Index m = call.c.rows;
  const Index n = call.c.cols;
  const Index k = call.depth();
  const Index lda = leading_dimension(call.a);
  const Index ldb = leading_dimension(call.b);
  const Index ldc = leading_dimension(call.c);
  const TypedScalar typed_alpha(call.alpha, call.element());
  const TypedScalar typed_beta(call.beta, call.element());
  const void* const alpha = typed_alpha.address();
  const void* const beta = typed_beta.address();
  const void* const a = call.a.data;
  const void* const b = call.b.data;
  void* const c = call.c.data;
  constexpr std::size_t length = 1;  // Fortran passes one for each character argument.

  if (call.is_triangular()) {
    invoke(routine, letter(call.side), letter(call.uplo), letter(call.op_a), letter(call.diag), &m,
           &n, alpha, a, &lda, c, &ldc, length, length, length, length);
  } else if (call.is_symmetric_product()) {
    invoke(routine, letter(call.side), letter(call.uplo), &m, &n, alpha, a, &lda, b, &ldb, beta, c,
           &ldc, length, length);
  } else if (call.is_rank_k()) {
    invoke(routine, letter(call.uplo), letter(call.op_a), &n, &k, alpha, a, &lda, beta, c, &ldc,
           length, length);
  } else if (call.is_rank_2k()) {
    invoke(routine, letter(call.uplo), letter(call.op_a), &n, &k, alpha, a, &lda, b, &ldb, beta, c,
           &ldc, length, length);
  } else {
    invoke(routine, letter(call.op_a), letter(call.op_b), &m, &n, &k, alpha, a, &lda, b, &ldb, beta,
           c, &ldc, length, length);
  }
}

}  // namespace semblas::host

#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>
#include <vector>

#include "host/level3.hpp"
#include "host/search.hpp"

namespace semblas::host {
namespace {

constexpr const char* netlib = SYSTEM_LIBDIR "/blas/libblas.so.3";

const LoadedLibrary& open_library(const char* file) {
  std::string reason;
  const auto object = load_object(file, reason);
  if (!object) throw std::runtime_error(reason);
  return LoadedLibrary::of(*object, {});
}

/// Holds small integers, so that every product is exact, above one row of padding.
class Matrix {
 public:
  Matrix(Element element, Index rows, Index cols, Index seed)
      : storage_(static_cast<std::size_t>((rows + 1) * cols)),
        view{reinterpret_cast<std::byte*>(storage_.data()), rows, cols, rows + 1, element} {
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i <= rows; ++i) {
        set(i, j, AnyScalar(double((i * 3 + j * 5 + seed) % 7 - 3), double((i + 2 * j) % 3 - 1)));
      }
    }
  }

  void set(Index i, Index j, AnyScalar value) const {
    with_scalar(view.element,
                [&]<class T>(T) { *reinterpret_cast<T*>(view.at(i, j)) = scalar_cast<T>(value); });
  }
  AnyScalar get(Index i, Index j, Op op = Op::none) const {
    const std::byte* const at = op == Op::none ? view.at(i, j) : view.at(j, i);
    const AnyScalar value = with_scalar(
        view.element, [&]<class T>(T) { return AnyScalar(*reinterpret_cast<const T*>(at)); });
    return op == Op::adjoint ? std::conj(value) : value;
  }

 private:
  std::vector<AnyScalar> storage_;

 public:
  const MatrixView view;
};

Matrix operand(Element element, Op op, Index rows, Index cols, Index seed) {
  if (op != Op::none) std::swap(rows, cols);
  return {element, rows, cols, seed};
}

void check_gemmt(const Library& library, Element element, BlasCall call, Index n) {
  constexpr Index k = 5;
  const Matrix a = operand(element, call.op_a, n, k, 1);
  const Matrix b = operand(element, call.op_b, k, n, 2);
  const Matrix c(element, n, n, 3);
  const Matrix before(element, n, n, 3);
  const auto is_written = [&](Index i, Index j) {
    return i < n && (call.uplo == Uplo::lower ? i >= j : i <= j);
  };
  for (Index j = 0; j < n && call.beta == 0.0; ++j) c.set(j, j, NAN);
  if (call.alpha == 0.0) a.set(0, 0, NAN);
  call.a = a.view;
  call.b = b.view;
  call.c = c.view;

  library.run(call);

  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i <= n; ++i) {
      AnyScalar expected = (is_written(i, j) ? call.beta : 1.0) * before.get(i, j);
      for (Index l = 0; l < k && is_written(i, j) && call.alpha != 0.0; ++l) {
        expected += call.alpha * a.get(i, l, call.op_a) * b.get(l, j, call.op_b);
      }
      ASSERT_EQ(c.get(i, j), expected) << i << ", " << j << " of order " << n;
    }
  }
}

class EachLibrary : public testing::TestWithParam<const char*> {
 protected:
  const LoadedLibrary& library = open_library(GetParam());
};
INSTANTIATE_TEST_SUITE_P(Host, EachLibrary,
                         testing::Values("libopenblas.so.0", "libopenblas64.so.0", netlib));

TEST_P(EachLibrary, KnowsItsWidthAndIsComplete) {
  EXPECT_EQ(library.has_wide_integers(), std::string_view(GetParam()) == "libopenblas64.so.0");
  EXPECT_TRUE(library.can_run());
  EXPECT_NE(library.find("dgetrf"), nullptr);  // For Netlib's BLAS, from another object.
  EXPECT_EQ(&open_library(GetParam()), &library);
}

TEST_P(EachLibrary, GemmtWritesOnlyItsTriangle) {
  for (const Element element : {Element::s, Element::d, Element::c, Element::z}) {
    const Op op = is_complex(element) ? Op::adjoint : Op::transpose;
    for (const Uplo uplo : {Uplo::lower, Uplo::upper}) {
      for (const Index n : {1, 24, 25, 77}) {
        BlasCall call{.kernel = Kernel::gemmt, .uplo = uplo, .op_a = op, .alpha = 2, .beta = 0};
        check_gemmt(library, element, call, n);
        std::swap(call.op_a, call.op_b);
        call.beta = -3;
        check_gemmt(library, element, call, n);
        call.alpha = 0;
        check_gemmt(library, element, call, n);
      }
    }
  }
}

TEST_P(EachLibrary, RunsEveryKernel) {
  // C = 2 f(A, B) + 3 C on 1 x 1 matrices, where A = 4, B = 5 and C = 8.
  const std::pair<Kernel, double> results[] = {
      {Kernel::gemm, 64}, {Kernel::symm, 64},   {Kernel::hemm, 64},
      {Kernel::syrk, 56}, {Kernel::herk, 56},   {Kernel::syr2k, 104},
      {Kernel::trmm, 64}, {Kernel::her2k, 104}, {Kernel::trsm, 4}};
  for (const Element element : {Element::s, Element::d, Element::c, Element::z}) {
    for (const auto& [kernel, expected] : results) {
      const std::string name = routine_name(kernel, element);
      if (name[1] == 'h' && !is_complex(element)) continue;
      const Matrix a(element, 1, 1, 0);
      const Matrix b(element, 1, 1, 0);
      const Matrix c(element, 1, 1, 0);
      a.set(0, 0, 4);
      b.set(0, 0, 5);
      c.set(0, 0, 8);
      library.run({.kernel = kernel, .alpha = 2, .beta = 3, .a = a.view, .b = b.view, .c = c.view});
      EXPECT_EQ(c.get(0, 0), expected) << name;
    }
  }
}

TEST(Library, RefusesSizesBeyondItsIntegers) {
  constexpr Index far = (Index{1} << 32) + 1;  // Truncated, it would be legal.
  const double one = 1;
  double c = 7;
  const MatrixView row = view_of(&one, 1, 2, far);
  const BlasCall call{.op_b = Op::transpose, .a = row, .b = row, .c = view_of(&c, 1, 1, 1)};
  EXPECT_THROW(open_library(netlib).run(call), std::length_error);
  EXPECT_EQ(c, 7);

  const MatrixView column = view_of(&one, 1, 1, far);
  open_library(netlib).run({.a = column, .b = column, .c = view_of(&c, 1, 1, far)});
  EXPECT_EQ(c, 1);
}

TEST(Library, MarksOwnCallsEvenIfTheyThrow) {
  const Library& library = default_library();
  const auto body = [&] {
    library.as_own_call([] {});
    EXPECT_TRUE(in_own_call());
    throw std::runtime_error("from xerbla");
  };
  EXPECT_THROW(library.as_own_call(body), std::runtime_error);
  EXPECT_FALSE(in_own_call());
}

}  // namespace
}  // namespace semblas::host

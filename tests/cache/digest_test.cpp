#include "cache/digest.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#define XXH_NO_INLINE_HINTS 1  // xxHash's forced inlining fails under -Og.
#include "cache/digest_columns.hpp"

namespace semblas::cache {
namespace {

std::vector<double> counting(Index count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 1.0);
  return values;
}

constexpr std::array parts{diagonals::all,
                           diagonals::lower,
                           diagonals::upper,
                           diagonals::strictly_lower,
                           diagonals::strictly_upper,
                           Range{-2, 3},
                           Range{4, 4},
                           Range{-100, -3}};

TEST(Digest, IsThatOfTheReferencedElementsPackedInOrder) {
  for (const Index rows : {0, 1, 3, 31, 32, 130}) {
    for (const Index cols : {0, 1, 5, 33}) {
      for (const Index ld : {rows, rows + 3}) {
        const auto values = counting(ld * cols);
        for (const Range part : parts) {
          std::vector<double> packed;
          for (Index j = 0; j < cols; ++j) {
            for (Index i = 0; i < rows; ++i) {
              if (part.contains({i - j, i - j + 1})) packed.push_back(values[i + j * ld]);
            }
          }
          const Index count = std::ssize(packed);
          ASSERT_EQ(digest_of(view_of(values.data(), rows, cols, ld), part),
                    digest_of(view_of(packed.data(), count, 1, count), diagonals::all))
              << rows << " x " << cols << ", ld " << ld << ", from diagonal " << part.begin;
        }
      }
    }
  }
}

TEST(Digest, ChangesWithEveryElementButNotWithPadding) {
  constexpr Index rows = 40;
  constexpr Index ld = 43;
  auto values = counting(ld * 9);
  const MatrixView view = view_of(values.data(), rows, 9, ld);
  const Digest original = digest_of(view, diagonals::all);
  for (Index i = 0; i < std::ssize(values); ++i) {
    values[i] = -values[i];
    ASSERT_EQ(digest_of(view, diagonals::all) == original, i % ld >= rows) << i;
    values[i] = -values[i];
  }
}

TEST(Digest, IsSeededAndTheSameForEveryInstructionSet) {
  const auto values = counting(1000);
  const MatrixView view = view_of(values.data(), 90, 10, 100);
  const Columns columns{view.data, 720, 10, 800, 8, -80, 720};
  EXPECT_NE(digest_of(view, diagonals::all), digest_columns(columns, 0));
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2")) return;
#endif
  EXPECT_EQ(digest_columns_avx2(columns, 7), digest_columns(columns, 7));
}

}  // namespace
}  // namespace semblas::cache

#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "core/zone_set.hpp"

namespace semblas {
namespace {

constexpr Range frame{-3, 9};
using Bits = std::bitset<frame.size() * frame.size()>;

Bits bits_of(Range rows, Range cols, Range which) {
  Bits bits;
  for (Index j = cols.begin; j < cols.end; ++j) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      if (which.contains({i - j, i - j + 1}))
        bits.set(i - frame.begin + (j - frame.begin) * frame.size());
    }
  }
  return bits;
}

Bits bits_of(const ZoneSet& set) {
  Bits bits;
  for (const Zone& zone : set) {
    const Range which = zone.own_diagonals() + (zone.rows().begin - zone.cols().begin);
    const Bits own = bits_of(zone.rows(), zone.cols(), which);
    EXPECT_TRUE((bits & own).none()) << "the zones of a set overlap";
    bits |= own;
  }
  return bits;
}

TEST(ZoneSet, AgreesWithASetOfElements) {
  std::minstd_rand random(1);
  const auto range = [&](Range within) {
    const auto pick = [&] {
      return within.begin + static_cast<Index>(random() % (within.size() + 1));
    };
    const Index a = pick();
    const Index b = pick();
    return Range{std::min(a, b), std::max(a, b)};
  };
  ZoneSet set;
  Bits model;
  for (int round = 0; round < 5000; ++round) {
    const Range rows = range(frame);
    const Range cols = range(frame);
    const Range which = random() % 2 == 0 ? diagonals::all : range({-12, 12});
    const Zone zone(rows, cols, which);
    const Bits bits = bits_of(rows, cols, which);
    ASSERT_EQ(zone.count(), bits.count());
    ASSERT_EQ(set.count_in(zone), (model & bits).count());
    ASSERT_EQ(set.overlaps(zone), (model & bits).any());
    ASSERT_EQ(bits_of(set & zone), model & bits);
    ASSERT_EQ(bits_of(set.missing_from(zone)), ~model & bits);
    if (random() % 2 == 0) {
      set.add(zone);
      model |= bits;
    } else {
      set.remove(zone);
      model &= ~bits;
    }
    ASSERT_EQ(bits_of(set), model);
  }
}

TEST(ZoneSet, TilesOfATriangleJoinIntoOneZone) {
  const Zone triangle({0, 100}, {0, 100}, diagonals::strictly_lower);
  ZoneSet set;
  for (Index j = 0; j < 100; j += 16) {
    for (Index i = 0; i < 100; i += 16) set.add(triangle & Zone({i, i + 16}, {j, j + 16}));
  }
  ASSERT_EQ(set.zone_count(), 1);
  EXPECT_EQ(*set.begin(), triangle);
}

}  // namespace
}  // namespace semblas

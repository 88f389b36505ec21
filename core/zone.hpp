// The parts of a matrix that calls refer to: rectangles, triangles, and whatever cutting leaves of
// them.
#pragma once

#include "core/function_ref.hpp"
#include "core/matrix_view.hpp"

namespace semblas {

/// The elements (i, j) with i among the rows, j among the columns and i - j among the diagonals.
/// Each of the three ranges is kept as short as it can be, so equal sets are equal values.
class Zone {
 public:
  constexpr Zone() = default;
  constexpr Zone(Range i, Range j, Range d = diagonals::all) {
    const Range rows = i & Range{j.begin + d.begin, j.end + d.end - 1};
    const Range cols = j & Range{i.begin - d.end + 1, i.end - d.begin};
    const Range diagonals = d & Range{i.begin - j.end + 1, i.end - j.begin};
    if (rows.empty() || cols.empty() || diagonals.empty()) return;
    rows_ = rows;
    cols_ = cols;
    diagonals_ = diagonals;
  }

  constexpr Range rows() const { return rows_; }
  constexpr Range cols() const { return cols_; }
  constexpr bool empty() const { return rows_.empty(); }
  constexpr Zone rectangle() const { return {rows_, cols_}; }
  constexpr bool is_rectangle() const {
    return diagonals_.size() == rows_.size() + cols_.size() - 1;
  }
  /// The diagonals as a view of rectangle() numbers them.
  constexpr Range own_diagonals() const {
    return is_rectangle() ? diagonals::all : diagonals_ - (rows_.begin - cols_.begin);
  }
  /// The number of elements.
  constexpr Index count() const {
    if (empty()) return 0;
    const Index below = rows_.end - cols_.begin - diagonals_.end;
    const Index above = diagonals_.begin - (rows_.begin - cols_.end + 1);
    return rows_.size() * cols_.size() - below * (below + 1) / 2 - above * (above + 1) / 2;
  }

  constexpr Zone operator&(const Zone& z) const {
    return {rows_ & z.rows_, cols_ & z.cols_, diagonals_ & z.diagonals_};
  }
  constexpr Zone in_rows(Range i) const { return {rows_ & i, cols_, diagonals_}; }
  constexpr Zone in_cols(Range j) const { return {rows_, cols_ & j, diagonals_}; }
  constexpr Zone shifted(Index di, Index dj) const {
    return {rows_ + di, cols_ + dj, diagonals_ + (di - dj)};
  }
  /// The least zone that holds both, neither of which is empty.
  constexpr Zone hull(const Zone& z) const {
    return {rows_.hull(z.rows_), cols_.hull(z.cols_), diagonals_.hull(z.diagonals_)};
  }
  constexpr bool overlaps(const Zone& z) const {
    return cols_.overlaps(z.cols_) && rows_.overlaps(z.rows_) && !(*this & z).empty();
  }
  constexpr bool contains(const Zone& z) const {
    return z.empty() || (rows_.contains(z.rows_) && cols_.contains(z.cols_) &&
                         diagonals_.contains(z.diagonals_));
  }
  /// Visits what lies outside `z`, as at most six disjoint zones.
  void for_each_outside(const Zone& z, FunctionRef<void(const Zone&)> visit) const;

  bool operator==(const Zone&) const = default;

 private:
  Range rows_;
  Range cols_;
  Range diagonals_;
};

inline Zone zone_of(const MatrixView& view, Range which = diagonals::all) {
  return {view.all_rows(), view.all_cols(), which};
}

}  // namespace semblas

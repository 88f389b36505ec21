// Norms, conversions and sums of columns on the host.
#pragma once

#include "core/matrix_view.hpp"

namespace semblas::refine {

inline MatrixView column(const MatrixView& a, Index j) { return a.block(a.all_rows(), {j, j + 1}); }

/// The greatest |re| + |im| in a matrix, or infinity if any is NaN.
double size_of(const MatrixView& a);

/// to = scale from on some diagonals. Both are real or both complex. They may be one matrix.
void convert(const MatrixView& from, const MatrixView& to, double scale = 1,
             Range which = diagonals::all);

/// to += from, for two columns of one element.
void add(const MatrixView& from, const MatrixView& to);

}  // namespace semblas::refine

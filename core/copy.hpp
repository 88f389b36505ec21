// Copies between matrices in host memory.
#pragma once

#include "core/matrix_view.hpp"

namespace semblas {

/// Copies the elements on the diagonals `which` between views of one shape, and touches no others.
void copy(const MatrixView& from, const MatrixView& to, Range which = diagonals::all);

/// Between columns of int32 or int64.
void copy_integers(const MatrixView& from, const MatrixView& to);

}  // namespace semblas

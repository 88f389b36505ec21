// One cycle of flexible GMRES in double precision.
#pragma once

#include "host/library.hpp"

namespace semblas::refine {

/// Given a column v, sets the columns z to about A^-1 v, and w to A z.
using KrylovStep = FunctionRef<void(const MatrixView& v, const MatrixView& z, const MatrixView& w)>;

/// Overwrites the column r, which is finite and not 0, with the d that makes ||r - A d||_2 least.
/// Stops once that has shrunk by `reduction`, and returns the number of steps.
///
/// It keeps each z, as Saad's flexible form does, because a solve in single precision is not
/// linear to double's accuracy. So the residual that it minimizes is the true one.
Index gmres(const MatrixView& r, double reduction, Index most_steps, KrylovStep step,
            const host::Library& host);

}  // namespace semblas::refine

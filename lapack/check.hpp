// What SEMBLAS_VERIFY does for a call of the linear solvers.
#pragma once

#include <functional>

#include "host/library.hpp"
#include "lapack/request.hpp"

namespace semblas::lapack {

/// Copies the inputs. The function that it returns, run once the results are there, gives their
/// residual as a multiple of the tolerance in docs/settings.md. Pivots are int64.
std::function<double()> check_residual(const Request& request, const host::Library& host);

}  // namespace semblas::lapack

// A BlasCall as the Fortran routine that performs it.
#pragma once

#include <string>

#include "core/blas_call.hpp"

namespace semblas::host {

/// Plain and lower-case, as "dgemm".
std::string routine_name(Kernel kernel, Element element);

bool fits_32_bits(const BlasCall& call);

/// Calls a routine of either integer width. For a 32-bit one, the call must fit.
void call_fortran(void* routine, const BlasCall& call);

}  // namespace semblas::host

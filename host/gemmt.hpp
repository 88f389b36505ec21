// gemmt for libraries that have only gemm.
#pragma once

#include "host/library.hpp"

namespace semblas::host {

/// Neither reads nor writes C outside its triangle.
void gemmt_by_gemm(const BlasCall& call, const Library& library);

}  // namespace semblas::host

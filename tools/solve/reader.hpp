// Reads Matrix Market files without rounding.
#pragma once

#include <cstdio>
#include <string>

#include "refine/multiprecision/exact_matrix.hpp"
#include "refine/multiprecision/floats.hpp"

namespace semblas::mp {

/// Throws a Refusal that starts with `name` and the line.
ExactMatrix read_matrix_market(std::FILE* file, const std::string& name, Progress progress);
ExactMatrix read_matrix_market(const std::string& path, Progress progress);

}  // namespace semblas::mp

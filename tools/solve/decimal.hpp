// Reads a decimal as exactly the number that is written.
#pragma once

#include <gmpxx.h>

#include <string>
#include <string_view>

#include "refine/multiprecision/exact_matrix.hpp"

namespace semblas::mp {

class DecimalParser {
 public:
  /// Takes C's and Fortran's forms. Throws std::invalid_argument with what is wrong with the word,
  /// phrased to follow it.
  Exact parse(std::string_view word, ExactMatrix& owner);

 private:
  std::string digits_;
  mpz_class significand_;
};

}  // namespace semblas::mp

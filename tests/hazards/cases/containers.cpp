// Operands whose memory the C++ library manages.
#include <vector>

#include "hazards.h"

namespace {

// Growing copies the unread result and frees its memory, which the next operand is likely to be
// given.
void vector_grows() {
  std::vector<double> a(N * N), c(N * N);
  product p = primed(a.data(), c.data());
  for (int round = 0; round < 3; round++) {
    c.resize(c.capacity() + 1);
    p.c.data = c.data();
    a = std::vector<double>(N * N);
    p.a = square_at(a.data());
    gemm(1, p.a, p.b, 1, p.c);
  }
  CHECK_PRODUCT(p);
}

}  // namespace

const hazard hazards[] = {
    CASE(vector_grows),
    END_OF_CASES,
};

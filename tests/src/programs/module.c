// A library that makes one product with integers of type INTEGER, and aborts if it is wrong.
#include <assert.h>

void dgemm_();

#ifdef AT_BOTH_ENDS
__attribute__((constructor, destructor))
#endif
void multiply(void) {
  // Read at the other width, a 32-bit 2 is invalid.
  const INTEGER n[] = {2, -1};
  const double a[] = {1, 2, 3, 4};
  const double one = 1;
  double c[] = {0, 0, 0, 0};
  dgemm_("N", "N", n, n, n, &one, a, n, a, n, &one, c, n);
  assert(c[0] == 7 && c[3] == 22);
}

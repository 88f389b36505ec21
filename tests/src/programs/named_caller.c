// Fails unless each spelling arrives at the routine of that very name. Each is called twice, since
// the first call finds the route and the second takes it.
#include <assert.h>
#include <string.h>

#include "named.h"

#define DECLARE(name) void name();
FORTRAN_NAMES(DECLARE)
C_NAMES(DECLARE)

#define CALL_FORTRAN(name)                                    \
  name("N", "N", &n, &n, &n, &x, &x, &n, &x, &n, &x, &x, &n); \
  assert(strcmp(last_called, #name) == 0);
#define CALL_C(name)                                       \
  name(102, 111, 111, n, n, n, x, &x, n, &x, n, x, &x, n); \
  assert(strcmp(last_called, #name) == 0);

int main(void) {
  long n = 1;
  double x = 1;
  for (int i = 0; i < 2; ++i) {
    FORTRAN_NAMES(CALL_FORTRAN)
    C_NAMES(CALL_C)
    assert(cher(1.5, 4) == 6);
  }
  return 0;
}

// A library whose routines only note that they were called.
#include "named.h"

const char* last_called;

#define DEFINE(name) \
  void name(void) { last_called = #name; }
FORTRAN_NAMES(DEFINE)
C_NAMES(DEFINE)

double cher(double x, int factor) { return x * factor; }

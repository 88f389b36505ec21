// libcblas.so.3.

#include "src/stand_in/trampolines.inc"
#include "src/stand_in/cblas.inc"

// Marks a library as MKL, with a LAPACKE that would never reach semblas.
void MKL_Get_Version(void) {}
int LAPACKE_dgetrf(void) { return 77; }
int LAPACKE_dsyevd(void) { return 77; }

// MKL returns a complex number through a hidden first argument.
#define HIDDEN_RESULT(name) \
  void name(float* result) { result[0] = result[1] = 77; }
HIDDEN_RESULT(cdotc_)
HIDDEN_RESULT(cdotu_)
HIDDEN_RESULT(cladiv_)
HIDDEN_RESULT(zdotc_)
HIDDEN_RESULT(zdotu_)
HIDDEN_RESULT(zladiv_)

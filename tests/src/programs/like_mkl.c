// Marks a library as MKL, with a LAPACKE that would never reach semblas.
void MKL_Get_Version(void) {}
int LAPACKE_dgetrf(void) { return 77; }
int LAPACKE_dsyevd(void) { return 77; }

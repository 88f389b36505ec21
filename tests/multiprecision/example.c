/* Solves [2 1; 1 2] x = [1; 1] to 256 bits. */
#include <semblas/semblas_mp.h>
#include <stdio.h>

int main(void) {
  mpfr_t a[4], b[2], x[2];
  for (int k = 0; k < 4; ++k) mpfr_init_set_si(a[k], k % 3 == 0 ? 2 : 1, MPFR_RNDN);
  for (int k = 0; k < 2; ++k) {
    mpfr_init_set_si(b[k], 1, MPFR_RNDN);
    mpfr_init2(x[k], 256);
  }
  struct semblas_solve_report report;
  if (semblas_mpfr_solve(2, 1, a[0], 2, b[0], 2, x[0], 2, NULL, &report) != SEMBLAS_SOLVED) {
    fprintf(stderr, "%s\n", report.message);
    return 1;
  }
  mpfr_printf("%.60Rf with a relative error below 2^%.1f\n", x[0], report.log2_error_bound);
  return 0;
}

// Stands for a user's program: one product that is large enough for a GPU. Fails if it is wrong.
#include <cblas.h>

enum { n = 512 };
static double a[n * n], b[n * n], c[n * n];

int main(void) {
  for (int i = 0; i < n * n; ++i) a[i] = 2, b[i] = 3;
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
  for (int i = 0; i < n * n; ++i) {
    if (c[i] != 6 * n) return 1;
  }
  return 0;
}

// workloads NAME ORDER [CALLS]: call patterns of real programs, on operands from malloc.
// Elements are small whole numbers, so products are exact. It aborts if one is wrong.
#include <assert.h>
#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int n;
static int calls;

static double* matrix(int rows, int cols) {
  static unsigned state = 1;
  double* const a = malloc(sizeof(double) * rows * cols);
  assert(a != NULL);
  for (long i = 0; i < (long)rows * cols; ++i) {
    state = state * 1664525 + 1013904223;
    a[i] = (int)(state >> 29) - 4;
  }
  return a;
}

/// C = A B with leading dimensions of n, checked through the sums of its rows.
static void multiply(int rows, int cols, int depth, const double* a, const double* b, double* c) {
  if (cols == 1) {
    cblas_dgemv(CblasColMajor, CblasNoTrans, rows, depth, 1, a, n, b, 1, 0, c, 1);
  } else {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, rows, cols, depth, 1, a, n, b, n, 0, c,
                n);
  }
  double* const sums = calloc(rows, sizeof(double));
  for (long k = 0; k < depth; ++k) {
    double weight = 0;
    for (long j = 0; j < cols; ++j) weight += b[k + j * n];
    for (long i = 0; i < rows; ++i) sums[i] += a[i + k * n] * weight;
  }
  for (long j = 0; j < cols; ++j) {
    for (long i = 0; i < rows; ++i) sums[i] -= c[i + j * n];
  }
  for (long i = 0; i < rows; ++i) assert(sums[i] == 0);
  free(sums);
}

static void repeat(int cols, int changes) {
  double* const a = matrix(n, n);
  double* const b = matrix(n, cols);
  double* const c = matrix(n, cols);
  for (int call = 0; call < calls; ++call) {
    if (call >= calls - changes) a[n / 3 + (long)n * (call * 37 % n)] += 1;
    multiply(n, cols, n, a, b, c);
  }
}

/// One product, then products of blocks of its input and its result: at the corners and inside.
static void blocks(void) {
  double* const a = matrix(n, n);
  double* const c = matrix(n, n);
  double* const d = matrix(n, n);
  multiply(n, n, n, a, a, c);
  const int m = n / 3;
  const long starts[] = {0, n / 5, n - m};
  for (int i = 0; i < 9; ++i) {
    const long corner = starts[i % 3] + n * starts[i / 3];
    multiply(m, m, m, a + corner, c + corner, d);
  }
}

static void row_slices(void) {
  double* const a = matrix(n, n);
  double* const b = matrix(n, n);
  double* const c = matrix(n, n);
  for (int call = 0; call < calls; ++call) {
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 4; ++i) multiply(n / 4, n, n, a + i * n / 4, b, c + i * n / 4);
    a[call * 7919 % (n * n)] += 1;
  }
}

/// Prints a digest of a product that rounds.
static void rounded(void) {
  double* const a = matrix(n, n);
  double* const c = matrix(n, n);
  for (long i = 0; i < (long)n * n; ++i) a[i] /= 7;
  unsigned long digest = 0;
  for (int call = 0; call < calls; ++call) {
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, n, n, n, 1, a, n, a, n, 0.3, c, n);
  }
  for (long i = 0; i < n * n * (long)sizeof(double); ++i) digest = 31 * digest + ((char*)c)[i];
  printf("%lx\n", digest);
}

int main(int argc, char** argv) {
  n = atoi(argv[2]);
  calls = argc > 3 ? atoi(argv[3]) : 1;
  if (strcmp(argv[1], "square") == 0) repeat(n, 0);
  if (strcmp(argv[1], "thin_changed_last") == 0) repeat(8, 1);
  if (strcmp(argv[1], "vector") == 0) repeat(1, 0);
  if (strcmp(argv[1], "vector_changed_always") == 0) repeat(1, calls);
  if (strcmp(argv[1], "blocks") == 0) blocks();
  if (strcmp(argv[1], "row_slices") == 0) row_slices();
  if (strcmp(argv[1], "rounded") == 0) rounded();
  return 0;
}

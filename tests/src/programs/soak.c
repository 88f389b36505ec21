// Mixed calls over matrices that come and go. After each quarter it prints its resident KiB, its
// mappings and its descriptors.
#include <cblas.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

void dgetrf_(const int*, const int*, double*, const int*, int*, int*);

enum { pool_size = 24, large = 370 };

static double* pool[pool_size];
static int orders[pool_size];

/// Well conditioned, so that any call on it stays finite.
static void refill(int i) {
  const int n = orders[i];
  for (int e = 0; e < n * n; ++e) pool[i][e] = e % (n + 1) == 0 ? 1 : drand48() / (4 * n);
}

/// A few are large enough to be mapped, and to have their pages protected.
static void renew(int i) {
  free(pool[i]);
  orders[i] = (i < 2 ? large : 8) + (int)(lrand48() % 40);
  pool[i] = malloc(sizeof(double) * orders[i] * orders[i]);
  refill(i);
}

static int least(int a, int b) { return a < b ? a : b; }

static void call(void) {
  // The first half of the pool is only read.
  const int i = (int)(lrand48() % 200 == 0 ? lrand48() % 2 : 2 + lrand48() % 10);
  const int j = pool_size / 2 + (int)(lrand48() % (pool_size / 2));
  const int lda = orders[i];
  const int ldc = orders[j];
  const int n = least(lda, ldc) - (int)(lrand48() % 4);
  const double* const a = pool[i];
  double* const c = pool[j];
  int pivots[64];
  int info = 0;
  switch (lrand48() % 6) {
    case 0:
      cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, n, n, lda, 1, a, lda, a, lda, 0, c, ldc);
      break;
    case 1:
      cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, n, lda, 0.5, a, lda, 0.5, c, ldc);
      break;
    case 2:
      cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasUnit, n, n, 1, a, lda, c,
                  ldc);
      break;
    case 3:
      cblas_dgemv(CblasColMajor, CblasNoTrans, n, n, 1, a, lda, a, 1, 0, c, 1);
      break;
    case 4:
      cblas_dsymm(CblasRowMajor, CblasRight, CblasLower, n, n, 1, a, lda, a, lda, 0, c, ldc);
      break;
    default:
      refill(j);
      dgetrf_(&n, &n, c, &ldc, pivots, &info);
  }
  if (lrand48() % 8 == 0) pool[i][1] = drand48() / 100;
  if (lrand48() % 8 == 0) renew(lrand48() % 2 == 0 ? i : j);
}

static void print_resources(void) {
  long kibibytes = 0;
  long mappings = 0;
  long descriptors = 0;
  char line[4096];
  FILE* file = fopen("/proc/self/smaps", "r");
  while (fgets(line, sizeof line, file) != NULL) {
    long own = 0;
    mappings += sscanf(line, "Rss: %ld", &own);
    kibibytes += own;
  }
  fclose(file);
  for (int descriptor = 0; descriptor < 4096; ++descriptor) {
    descriptors += fcntl(descriptor, F_GETFD) >= 0;
  }
  printf("%ld %ld %ld\n", kibibytes, mappings, descriptors);
}

int main(int count, char** arguments) {
  const long calls = count > 1 ? atol(arguments[1]) : 0;
  for (int i = 0; i < pool_size; ++i) renew(i);
  for (int quarter = 0; quarter < 4; ++quarter) {
    for (long i = 0; i < calls / 4; ++i) call();
    print_resources();
  }
}

// Checks that the assembly gates read the sizes where the calling convention puts them: a large
// call is offloaded though a small one before it went straight to the host.
//
// usage: gates PAGE_BYTES
#include <semblas/semblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*,
            const double*, const int*, const double*, const int*, const double*, double*,
            const int*);
void cblas_dgemm(int, int, int, int, int, int, double, const double*, int, const double*, int,
                 double, double*, int);
void cblas_dtrsm(int, int, int, int, int, int, int, double, const double*, int, double*, int);

enum { order = 4096, column_major = 102, plain = 111, upper = 121, unit = 132, left = 141 };
static double *a, *c;

static void fortran_product(int n) {
  const double two = 2, zero = 0;
  dgemm_("N", "N", &n, &n, &n, &two, a, &n, a, &n, &zero, c, &n);
}

static void c_product(int n) {
  cblas_dgemm(column_major, plain, plain, n, n, n, 2, a, n, a, n, 0, c, n);
}

static void c_solve(int n) {
  c[0] = 9;
  cblas_dtrsm(column_major, left, upper, plain, unit, n, n, 2, a, n, c, n);
}

static int64_t offloaded(void) {
  struct semblas_counters counters;
  semblas_get_counters(&counters, sizeof counters);
  return counters.offloaded_calls;
}

#define REQUIRE(condition) \
  if (!(condition)) return fprintf(stderr, "not true: %s\n", #condition), 1

int main(int argc, char** argv) {
  REQUIRE(argc == 2 && getpagesize() == atoi(argv[1]));
  setenv("SEMBLAS_START", "eager", 1);
  setenv("SEMBLAS_SIMULATE_ARITHMETIC", "0", 1);
  a = calloc(order, order * sizeof *a);
  c = calloc(order, order * sizeof *c);
  a[0] = 3;
  void (*const calls[])(int) = {fortran_product, c_product, c_solve};
  for (int i = 0; i < 3; ++i) {
    for (int round = 0; round < 3; ++round) {
      c[0] = 0;
      calls[i](1);
      REQUIRE(c[0] == 18 && offloaded() == i);
    }
    calls[i](order);
    REQUIRE(offloaded() == i + 1);
  }
  return 0;
}

// Twenty products that alternate between two results, of which only the last is read. Then a
// result is brought home and one is forgotten. Prints how many results each part brought back.
#include <stdio.h>
#include <stdlib.h>

#include "../../../include/semblas/semblas.h"

#pragma weak semblas_get_counters
#pragma weak semblas_bring_home
#pragma weak semblas_forget

void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*,
            const double*, const int*, const double*, const int*, const double*, double*,
            const int*);

enum { order = 2048, size = order * order, bytes = size * sizeof(double) };
static double ones[order];

/// Fills `to` with twice the first column of `from`.
static void product(const double* from, double* to) {
  const int n = order, k = 1;
  const double two = 2, zero = 0;
  dgemm_("N", "N", &n, &n, &k, &two, from, &n, ones, &k, &zero, to, &n);
}

static void show_returned(void) {
  static int64_t before = 0;
  struct semblas_counters now;
  semblas_get_counters(&now, sizeof now);
  printf("%.2f\n", (double)(now.bytes_to_host - before) / bytes);
  before = now.bytes_to_host;
}

int main(void) {
  double* results[] = {malloc(bytes), malloc(bytes)};
  for (int i = 0; i < order; ++i) ones[i] = 1;
  for (int i = 0; i < 20; ++i) product(i == 0 ? ones : results[(i + 1) % 2], results[i % 2]);
  int wrong = 0;
  for (int i = 0; i < size; ++i) wrong |= results[1][i] != 1 << 20;
  show_returned();

  semblas_bring_home(results[0], bytes);
  show_returned();
  product(ones, results[0]);
  semblas_forget(results[0], bytes);
  semblas_bring_home(results[0], bytes);
  show_returned();
  free(results[0]);
  free(results[1]);
  return wrong;
}

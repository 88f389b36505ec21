// A program of someone else's, built against an installation. It reads the counters as callers
// with an older and a newer header would.
#include <semblas/semblas.h>
#include <stdio.h>

void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*,
            const double*, const int*, const double*, const int*, const double*, double*,
            const int*);
double dasum_(const int*, const double*, const int*);

enum { order = 64, size = order * order };
static double a[size], c[size];

#define REQUIRE(condition) \
  if (!(condition)) return fprintf(stderr, "not true: %s\n", #condition), 1

int main(void) {
  const int n = order, count = size, step = 1;
  const double one = 1, zero = 0;
  for (int i = 0; i < size; ++i) a[i] = 1;
  dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &zero, c, &n);
  REQUIRE(dasum_(&count, c, &step) == order * size);

  struct {
    struct semblas_counters known;
    int64_t later;
  } newer = {.later = -1};
  REQUIRE(semblas_get_counters(&newer.known, sizeof newer) == sizeof newer.known);
  REQUIRE(newer.known.offloaded_calls == 1 && newer.later == 0);
  REQUIRE(newer.known.offloaded_flops == 2.0 * order * size);
  REQUIRE(newer.known.bytes_to_host == sizeof c);

  struct semblas_counters older = {.bytes_to_device = -1};
  const size_t older_size = offsetof(struct semblas_counters, bytes_to_device);
  REQUIRE(semblas_get_counters(&older, older_size) == older_size);
  REQUIRE(older.offloaded_calls == 1 && older.bytes_to_device == -1);
  return 0;
}

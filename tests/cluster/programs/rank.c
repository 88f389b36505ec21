// rank N PRODUCTS: multiplies fresh matrices of order N, each twice. A line of input starts it, and
// the end of the input ends it. In between it prints how many bytes the simulated CUDA has pinned.
#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// Like real pinned memory, the simulator's is kept from children. So is its GPUs' memory, unless
/// SEMBLAS_SIMULATE_ARITHMETIC=0.
static long bytes_kept_from_children(void) {
  FILE* const mappings = fopen("/proc/self/smaps", "r");
  long total = 0;
  long kib = 0;
  for (char line[4096]; fgets(line, sizeof line, mappings) != NULL;) {
    if (strncmp(line, "Size:", 5) == 0) kib = atol(line + 5);
    if (strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " dc") != NULL) total += kib * 1024;
  }
  fclose(mappings);
  return total;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int n = atoi(argv[1]);
  puts("ready");
  fflush(stdout);
  getchar();
  for (int product = 0; product < 2 * atoi(argv[2]); ++product) {
    static double* a;
    static double* c;
    if (product % 2 == 0) {
      a = calloc((size_t)n * n, sizeof *a);
      c = calloc((size_t)n * n, sizeof *c);
      a[0] = 3;
    }
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, a, n, 0, c, n);
    if (getenv("SEMBLAS_SIMULATE_ARITHMETIC") == NULL && c[0] != 9) return 1;
  }
  printf("%ld\n", bytes_kept_from_children());
  fflush(stdout);
  while (getchar() != EOF) continue;
  return 0;
}

// A product whose columns lie more than 2^31 elements apart in all, in memory that is mostly never
// touched. With a 64-bit INTEGER the leading dimension itself is beyond 2^31.
#include <assert.h>
#include <stddef.h>
#include <sys/mman.h>

void sgemm_();

int main(void) {
  const INTEGER n = 3;
  const INTEGER ld = (INTEGER)(sizeof n == 8 ? 2200000000 : 1100000000);
  const float one = 1;
  float* const a = mmap(NULL, (size_t)ld * n * sizeof *a, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert(a != MAP_FAILED);
  float* const c = a + n;
  for (long j = 0; j < n; ++j) {
    for (long i = 0; i < n; ++i) a[i + j * ld] = (float)(i + 3 * j);
  }
  sgemm_("T", "N", &n, &n, &n, &one, a, &ld, a, &ld, &one, c, &ld);
  assert(c[0] == 5 && c[2 + 2L * ld] == 149);
  return 0;
}

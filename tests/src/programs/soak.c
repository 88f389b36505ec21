// Mixed calls over matrices that come and go. After each tenth of them it prints what the process
// holds, as a line of JSON.
#include <cblas.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void dgetrf_(const int*, const int*, double*, const int*, int*, int*);
void dpotrf_(const char*, const int*, double*, const int*, int*);
void dgeqrf_(const int*, const int*, double*, const int*, double*, double*, const int*, int*);
void dsyev_(const char*, const char*, const int*, double*, const int*, double*, double*, const int*,
            int*);

// The first half of the pool is only read. Two of it are large enough to have their pages
// protected. The last two have mappings of their own, and are large enough to stay on a GPU.
enum { pool_size = 24, large = 370, mapped = 64, spread = 40, work_length = 8192 };

static double* pool[pool_size];
static int orders[pool_size];

static int is_mapped(int i) { return i >= pool_size - 2; }
static size_t bytes_of(int i) { return sizeof(double) * orders[i] * orders[i]; }
static int least(int a, int b) { return a < b ? a : b; }
static int below(int n) { return (int)(lrand48() % n); }

/// Well conditioned, so that any call on it stays finite.
static void refill(int i) {
  const int n = orders[i];
  for (int e = 0; e < n * n; ++e) pool[i][e] = e % (n + 1) == 0 ? 1 : drand48() / (4 * n);
}

static void renew(int i) {
  if (!is_mapped(i)) free(pool[i]);
  if (is_mapped(i) && pool[i] != NULL) munmap(pool[i], bytes_of(i));
  orders[i] = (i < 2 ? large : is_mapped(i) ? mapped : 8) + below(spread);
  pool[i] = is_mapped(i) ? mmap(NULL, bytes_of(i), PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : malloc(bytes_of(i));
  refill(i);
}

static void factor(int j, int n) {
  static double work[work_length];
  const int length = work_length;
  int pivots[mapped + spread];
  double values[mapped + spread];
  int info = 0;
  refill(j);
  switch (below(8)) {
    case 0:
      dgeqrf_(&n, &n, pool[j], &orders[j], values, work, &length, &info);
      break;
    case 1:
      n = least(n, 16);
      dsyev_("V", "L", &n, pool[j], &orders[j], values, work, &length, &info);
      break;
    case 2:
    case 3:
      dpotrf_("U", &n, pool[j], &orders[j], &info);
      break;
    default:
      dgetrf_(&n, &n, pool[j], &orders[j], pivots, &info);
  }
  if (info != 0) abort();
}

static void* call(void* unused) {
  const int i = below(200) == 0 ? below(2) : 2 + below(pool_size / 2 - 2);
  const int j = pool_size / 2 + below(pool_size / 2);
  const int lda = orders[i];
  const int ldc = orders[j];
  const int n = least(lda, ldc) - below(4);
  const double* const a = pool[i];
  double* const c = pool[j];
  switch (below(7)) {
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
    case 5: {  // All of the result, from a row of the input's elements.
      const int rows = least(ldc, lda * lda);
      cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, rows, rows, 1, 1, a, rows, a, rows, 0, c,
                  ldc);
      break;
    }
    default:
      factor(j, n);
  }
  if (below(8) == 0) pool[i][1] = drand48() / 100;
  if (below(8) == 0) renew(below(2) == 0 ? i : j);
  return unused;
}

static void call_in_a_new_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, call, NULL) != 0 || pthread_join(thread, NULL) != 0) abort();
}

static void print_resources(void) {
  long resident = 0;
  long addresses = 0;
  long mappings = 0;
  long descriptors = 0;
  char line[4096];
  FILE* file = fopen("/proc/self/smaps", "r");
  while (fgets(line, sizeof line, file) != NULL) {
    long kibibytes = 0;
    if (sscanf(line, "Rss: %ld", &kibibytes) == 1) resident += kibibytes;
    if (sscanf(line, "Size: %ld", &kibibytes) == 1) addresses += kibibytes, ++mappings;
  }
  fclose(file);
  for (int descriptor = 0; descriptor < 4096; ++descriptor) {
    descriptors += fcntl(descriptor, F_GETFD) >= 0;
  }
  const struct mallinfo2 heap = mallinfo2();
  long allocated = (long)(heap.uordblks + heap.hblkhd);
  for (int i = 0; i < pool_size; ++i) allocated -= is_mapped(i) ? 0 : (long)bytes_of(i);
  printf("{\"resident\": %ld, \"allocated\": %ld, \"addresses\": %ld, \"mappings\": %ld, ",
         resident, allocated / 1024, addresses, mappings);
  printf("\"descriptors\": %ld}\n", descriptors);
  fflush(stdout);
}

int main(int count, char** arguments) {
  const long calls = count > 1 ? atol(arguments[1]) : 0;
  for (int i = 0; i < pool_size; ++i) renew(i);
  for (long i = 1; i <= calls; ++i) {
    if (i % 500 == 0) {
      call_in_a_new_thread();
    } else {
      call(NULL);
    }
    if (i % (calls / 10) == 0) print_resources();
  }
}

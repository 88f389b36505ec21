// A library whose constructor computes until the GPUs begin to start, and then forks.
#include <assert.h>
#include <cblas.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static long thread_count(void) {
  struct stat tasks;
  assert(stat("/proc/self/task", &tasks) == 0);
  return (long)tasks.st_nlink - 2;
}

__attribute__((constructor)) static void compute_and_fork(void) {
  alarm(100);
  enum { n = 1000 };
  double* const a = calloc(2 * n * n, sizeof(double));
  while (thread_count() == 1) {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, a, n, 0, a + n * n, n);
  }
  if (fork() == 0) _exit(0);
  assert(wait(NULL) > 0);
}

void multiply(void) {}

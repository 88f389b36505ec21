// The main thread leaves by pthread_exit, before or after another has multiplied.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*,
            const double*, const int*, const double*, const int*, const double*, double*,
            const int*);

static void* multiply(void* unused) {
  const int n = 600, k = 2;
  const double one = 1;
  double* a = calloc((size_t)n * k, sizeof *a);
  double* c = calloc((size_t)n * n, sizeof *c);
  dgemm_("N", "T", &n, &n, &k, &one, a, &n, a, &n, &one, c, &n);
  return unused;
}

static void* linger(void* unused) {
  usleep(200000);
  multiply(unused);
  usleep(200000);
  printf("done\n");
  return unused;
}

int main(int argc, char** argv) {
  pthread_t thread;
  if (argc > 1) multiply(argv);
  if (pthread_create(&thread, NULL, linger, NULL) != 0) return 1;
  pthread_exit(NULL);
}

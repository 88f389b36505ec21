// One thread overwrites some columns of an unread result while another reads a different column, at
// a moment that varies. Prints how many elements were then wrong.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*,
            const double*, const int*, const double*, const int*, const double*, double*,
            const int*);

enum { ROWS = 100, COLS = 200, FIRST = 21, WIDTH = 120, ROUNDS = 500 };

static double ones[COLS];
static double* c;
static sem_t go, done;
static long delay_ns;

static void* read_last_column(void* unused) {
  for (int round = 0; round < ROUNDS; ++round) {
    sem_wait(&go);
    nanosleep(&(struct timespec){0, delay_ns}, NULL);
    (void)*(volatile double*)&c[ROWS * (COLS - 20)];
    sem_post(&done);
  }
  return unused;
}

static void set_columns(int first, int n, double value) {
  const int m = ROWS, k = 1;
  const double zero = 0;
  dgemm_("N", "N", &m, &n, &k, &value, ones, &m, ones, &k, &zero, c + first * ROWS, &m);
}

int main(void) {
  c = mmap(NULL, sizeof(double) * ROWS * COLS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
           -1, 0);
  for (int i = 0; i < COLS; ++i) ones[i] = 1;
  sem_init(&go, 0, 0);
  sem_init(&done, 0, 0);
  pthread_t reader;
  pthread_create(&reader, NULL, read_last_column, NULL);
  int wrong = 0;
  for (int round = 0; round < ROUNDS; ++round) {
    set_columns(0, COLS, 2 * round + 2);
    delay_ns = round % 100 * 4000L;
    sem_post(&go);
    set_columns(FIRST, WIDTH, 2 * round + 1);
    sem_wait(&done);
    for (int i = FIRST * ROWS; i < (FIRST + WIDTH) * ROWS; ++i) wrong += c[i] != 2 * round + 1;
  }
  pthread_join(reader, NULL);
  printf("%d\n", wrong);
}

// Ranks in a ring change each other's operands and read each other's results, by each of MPI's
// routes, between products. Every matrix has one value throughout, so a stale page shows.
#include <cblas.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 400, COUNT = N * N, BYTES = COUNT * sizeof(double) };

static int rank, left, right;
static double *ones, *result, *scratch;

static double* filled(double* matrix, double value) {
  for (int i = 0; i < COUNT; ++i) matrix[i] = value;
  return matrix;
}

static void expect(const double* matrix, double value, const char* route) {
  for (int i = 0; i < COUNT; ++i) {
    if (matrix[i] == value) continue;
    fprintf(stderr, "rank %d, %s: element %d is %g, not %g\n", rank, route, i, matrix[i], value);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

/// c = a ones, often enough that `a` is resident and protected, and `c` withheld.
static void multiply(const double* a, double* c) {
  for (int alpha = 3; alpha > 0; --alpha) {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, N, N, N, alpha, a, N, ones, N, 0, c, N);
  }
}

static void expect_operand(const double* a, double value, const char* route) {
  multiply(a, result);
  expect(result, N * value, route);
}

static void by_messages(void) {
  double* const a = filled(malloc(BYTES), rank + 1);
  double* const c = malloc(BYTES);
  multiply(a, c);
  MPI_Sendrecv(c, COUNT, MPI_DOUBLE, right, 0, a, COUNT, MPI_DOUBLE, left, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  expect_operand(a, N * (left + 1), "an unread result sent into an operand");

  multiply(a, c);
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Irecv(c, COUNT, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(filled(scratch, -rank), COUNT, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[1]);
  multiply(a, result);
  MPI_Waitall(2, requests, statuses);
  expect_operand(c, -left, "a message into an unread result, during a product");

  multiply(filled(a, rank), c);
  MPI_Allreduce(MPI_IN_PLACE, c, COUNT, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
  expect_operand(c, 0, "a reduction in place");
}

/// The window holds an operand and then a result.
static void by_window(MPI_Win window, double* a, const char* route) {
  double* const c = a + COUNT;
  multiply(filled(a, rank + 1), c);
  MPI_Win_fence(0, window);
  MPI_Get(result, COUNT, MPI_DOUBLE, right, COUNT, COUNT, MPI_DOUBLE, window);
  MPI_Put(filled(scratch, -rank), COUNT, MPI_DOUBLE, right, 0, COUNT, MPI_DOUBLE, window);
  MPI_Win_fence(0, window);
  expect(result, N * (right + 1), route);
  expect_operand(a, -left, route);

  multiply(a, c);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window);
  MPI_Accumulate(ones, COUNT, MPI_DOUBLE, right, COUNT, COUNT, MPI_DOUBLE, MPI_SUM, window);
  MPI_Win_unlock(right, window);
  MPI_Barrier(MPI_COMM_WORLD);
  expect_operand(c, 1 - N * left, route);
  MPI_Win_free(&window);
}

static void by_shared_memory(void) {
  MPI_Win window;
  double *own, *next;
  MPI_Aint bytes;
  int unit;
  MPI_Win_allocate_shared(BYTES, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
  MPI_Win_shared_query(window, right, &bytes, &unit, &next);
  expect_operand(filled(own, 7), 7, "a shared window");
  MPI_Win_fence(0, window);
  multiply(filled(scratch, rank), next);
  MPI_Win_fence(0, window);
  expect_operand(own, N * left, "a result in another rank's shared window");
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  left = (rank + size - 1) % size;
  right = (rank + 1) % size;
  ones = filled(malloc(BYTES), 1);
  result = malloc(BYTES);
  scratch = malloc(BYTES);

  by_messages();
  MPI_Win window;
  double* memory = malloc(2 * BYTES);
  MPI_Win_create(memory, 2 * BYTES, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  by_window(window, memory, "a window on the program's memory");
  MPI_Win_allocate(2 * BYTES, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  by_window(window, memory, "a window on MPI's memory");
  by_shared_memory();
  return MPI_Finalize();
}

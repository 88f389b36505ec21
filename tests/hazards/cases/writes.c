/* The program changes a matrix between two calls. */
#include <signal.h>
#include <string.h>

#include "hazards.h"

static void one_element(void) {
  struct product p = primed(NULL, NULL);
  for (int round = 0; round < 3; round++) { /* Each twice in a row: tracking must be re-armed. */
    change(p.a, 100, 200);
    CHECK_PRODUCT(p);
  }
  change(p.b, 301, 17);
  CHECK_PRODUCT(p);
}

static void first_and_last_element(void) {
  struct product p = primed(NULL, NULL);
  const struct matrix operands[] = {p.a, p.b, p.c};
  for (int i = 0; i < 3; i++) {
    change(operands[i], 0, 0);
    CHECK_PRODUCT(p);
    change(operands[i], N - 1, N - 1);
    CHECK_PRODUCT(p);
  }
}

static void memset_and_memcpy(void) {
  struct product p = primed(NULL, NULL);
  struct matrix columns = block(p.a, 0, 50, N, 100);
  plan_zeros(columns);
  memset(columns.data, 0, 100 * N * sizeof(double));
  CHECK_PRODUCT(p);
  plan(p.b);
  memcpy(p.b.data, p.b.model, BYTES);
  CHECK_PRODUCT(p);
}

/* The write must survive, and so must the rest of the result. */
static void into_unread_result(void) {
  struct product p = primed(NULL, NULL);
  change(p.c, 5, 190);
  CHECK_PRODUCT(p);
  prime(p);
  fill(block(p.c, 0, 300, N, 20));
  CHECK_MATRIX(p.c);
}

static void* change_operands(void* product) {
  struct product* p = product;
  change(p->a, 77, 250);
  change(p->c, 250, 77);
  return NULL;
}

static void from_another_thread(void) {
  struct product p = primed(NULL, NULL);
  join_thread(start_thread(change_operands, &p));
  CHECK_PRODUCT(p);
}

static struct product signalled;
static volatile sig_atomic_t handled;

static void change_on_signal(int number) {
  change_operands(&signalled);
  handled = number;
}

static void from_signal_handler(void) {
  CHECK(signal(SIGUSR1, change_on_signal) != SIG_ERR);
  signalled = primed(NULL, NULL);
  CHECK(raise(SIGUSR1) == 0 && handled == SIGUSR1);
  CHECK_PRODUCT(signalled);
}

const struct hazard hazards[] = {
    CASE(one_element),
    CASE(first_and_last_element),
    CASE(memset_and_memcpy),
    CASE(into_unread_result),
    CASE(from_another_thread),
    CASE(from_signal_handler),
    END_OF_CASES,
};

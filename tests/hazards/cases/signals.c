/* Signals, page protection, errno and the floating-point environment belong to the program. */
#include <errno.h>
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hazards.h"

static sigjmp_buf recovery;
static void* volatile expected_fault;

/* Any fault but the one that the case is waiting for should never have been shown to the
 * program. */
static void recover(int number, siginfo_t* info, void* context) {
  (void)context;
  CHECK(number == SIGSEGV && expected_fault && info->si_addr == expected_fault);
  siglongjmp(recovery, 1);
}

static struct sigaction handle_segv(void (*handler)(int, siginfo_t*, void*), int flags) {
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, previous;
  CHECK(sigaction(SIGSEGV, &action, &previous) == 0);
  return previous;
}

static int write_faults(volatile double* address) {
  expected_fault = (void*)address;
  if (sigsetjmp(recovery, 1) == 0) {
    *address = *address;
    expected_fault = NULL;
    return 0;
  }
  expected_fault = NULL;
  return 1;
}

static void check_only_own_faults_arrive(struct product p) {
  double* guard = map_file(-1, page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS);
  for (int round = 0; round < 2; round++) {
    CHECK(write_faults(guard + round));
    CHECK_MATRIX(p.c);
    change(p.a, 150, 150);
    gemm(1, p.a, p.b, 1, p.c);
  }
  CHECK_PRODUCT(p);
}

static void handler_installed_before(void) {
  handle_segv(recover, 0);
  check_only_own_faults_arrive(primed(NULL, NULL));
  CHECK(handle_segv(recover, 0).sa_sigaction == recover);
}

static void handler_installed_after(void) {
  struct product p = primed(NULL, NULL);
  struct sigaction previous = handle_segv(recover, 0);
  check_only_own_faults_arrive(p);
  CHECK(previous.sa_handler == SIG_DFL);
}

static char alternate_stack[1 << 18];
static struct product overflowing;

/* A crash handler that looks at the result, as one that saves a checkpoint would. */
static void recover_from_overflow(int number, siginfo_t* info, void* context) {
  (void)number, (void)info, (void)context;
  stack_t current;
  CHECK(expected_fault && sigaltstack(NULL, &current) == 0);
  CHECK(current.ss_sp == alternate_stack && (current.ss_flags & SS_ONSTACK));
  CHECK_MATRIX(overflowing.c);
  siglongjmp(recovery, 1);
}

static int recurse(volatile char* caller) {
  volatile char frame[512] = {caller[0]};
  return frame[0] ? recurse(frame) + frame[1] : 0;
}

static void* overflow_stack(void* unused) {
  CHECK(sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack},
                    NULL) == 0);
  handle_segv(recover_from_overflow, SA_ONSTACK);
  overflowing = primed(NULL, NULL);
  if (sigsetjmp(recovery, 1) == 0) {
    volatile char forever = 1;
    expected_fault = alternate_stack; /* Any address will do. */
    recurse(&forever);
    CHECK(!"the stack overflowed");
  }
  expected_fault = NULL;
  change(overflowing.a, 1, 2);
  CHECK_PRODUCT(overflowing);
  return unused;
}

/* In a thread, whose stack is finite whatever ulimit says. */
static void overflow_on_alternate_stack(void) { join_thread(start_thread(overflow_stack, NULL)); }

static void all_signals_blocked(void) {
  struct product p = primed(NULL, NULL);
  sigset_t all, before, after;
  sigfillset(&all);
  CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0 && sigprocmask(SIG_SETMASK, NULL, &before) == 0);
  CHECK(kill(getpid(), SIGUSR1) ==
        0); /* Fatal if a thread that the program never started takes it. */
  CHECK_MATRIX(p.c);
  change(p.a, 30, 330);
  CHECK_PRODUCT(p);
  CHECK(sigprocmask(SIG_SETMASK, NULL, &after) == 0 && sigismember(&after, SIGSEGV));
  for (int number = 1; number < NSIG; number++)
    CHECK(sigismember(&before, number) == sigismember(&after, number));
  CHECK(sigtimedwait(&all, NULL, &(struct timespec){0, 0}) == SIGUSR1);
}

static struct matrix watched;
static volatile sig_atomic_t looks;

static void look_at_result(int number) {
  (void)number;
  CHECK(watched.data[N * N / 2] == watched.model[N * N / 2]);
  looks++;
}

/* The timer strikes inside later calls, with every signal masked for its handler. */
static void handler_reads_result_during_calls(void) {
  struct product first = primed(NULL, NULL), second = primed(NULL, NULL);
  watched = first.c;
  struct sigaction action = {.sa_handler = look_at_result, .sa_flags = SA_RESTART}, seen;
  sigfillset(&action.sa_mask);
  CHECK(sigaction(SIGALRM, &action, NULL) == 0 && sigaction(SIGALRM, NULL, &seen) == 0);
  CHECK(sigismember(&seen.sa_mask, SIGSEGV));
  for (int round = 1; round <= 4; round++) {
    prime(first);
    ualarm(150 * round, 0);
    while (looks < round) blas_gemm(1, second.a, second.b, 0, second.c);
  }
  CHECK_MATRIX(first.c);
}

static void null_pointer_still_kills(void) {
  int ends[2];
  CHECK(pipe(ends) == 0);
  pid_t child = fork_child();
  if (child == 0) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    struct product p = primed(NULL, NULL);
    change(p.a, 8, 8);
    CHECK_PRODUCT(p);
    prime(p);
    notify(ends[1]);
    volatile int* volatile null = NULL;
    *null = 1;
    _exit(0);
  }
  close(ends[1]);
  await(ends[0]); /* It lived until the crash that was meant. */
  int status = status_of(child);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void own_mprotect(void) {
  handle_segv(recover, 0);
  struct product p = primed(NULL, NULL);
  CHECK(mprotect(p.c.data, BYTES, PROT_READ) == 0);
  CHECK_MATRIX(p.c);
  CHECK(write_faults(p.c.data + N * N / 2));
  CHECK(mprotect(p.c.data, BYTES, PROT_READ | PROT_WRITE) == 0);

  CHECK(mprotect(p.a.data, BYTES, PROT_READ) == 0);
  CHECK_PRODUCT(p);
  CHECK(write_faults(p.a.data + N * N / 2));
  CHECK(mprotect(p.a.data, BYTES, PROT_READ | PROT_WRITE) == 0);
  change(p.a, 60, 160);
  CHECK(mprotect(p.a.data, BYTES, PROT_READ) == 0); /* Protected again, but not unchanged. */
  CHECK_PRODUCT(p);
}

/* The first calls are exempt: a CPU library may set errno while it starts. */
static void errno_preserved(void) {
  struct product p = primed(NULL, NULL);
  volatile int* error = &errno;
  *error = EDOM;
  change(p.a, 2, 200);
  CHECK(*error == EDOM);
  gemm(1, p.a, p.b, 1, p.c);
  CHECK(*error == EDOM);
  CHECK_MATRIX(p.c);
  CHECK(*error == EDOM);
}

/* Traps are on as under gfortran -ffpe-trap, where the CPU has them. FE_INEXACT is anyone's to
 * raise. */
static void floating_point_environment(void) {
  CHECK(fesetround(FE_UPWARD) == 0 && feraiseexcept(FE_UNDERFLOW) == 0);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  int traps = fegetexcept();
  struct product p = primed(NULL, NULL);
  change(p.b, 200, 2);
  CHECK_PRODUCT(p);
  CHECK(fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT) == FE_UNDERFLOW);
  CHECK(fegetround() == FE_UPWARD && fegetexcept() == traps);
  volatile double one = 1, tiny = 0x1p-80;
  CHECK(one + tiny > one); /* On x86, fegetround reports only the x87 unit's mode. */
}

const struct hazard hazards[] = {
    CASE(handler_installed_before),
    CASE(handler_installed_after),
    CASE(overflow_on_alternate_stack),
    CASE(all_signals_blocked),
    CASE(handler_reads_result_during_calls),
    CASE(null_pointer_still_kills),
    CASE(own_mprotect),
    CASE(errno_preserved),
    CASE(floating_point_environment),
    END_OF_CASES,
};

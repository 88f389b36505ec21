/* A seccomp filter forbids userfaultfd, as containers' and service managers' filters do. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hazards.h"

static void fail_on_signal(int number) {
  fail(__FILE__, __LINE__, number == SIGSYS ? "SIGSYS was raised" : "SIGCHLD was raised");
}

static void forbid_userfaultfd(unsigned action) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof code / sizeof *code, code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0)
    skip("the kernel has no seccomp filters");
  CHECK(signal(SIGSYS, fail_on_signal) != SIG_ERR && signal(SIGCHLD, fail_on_signal) != SIG_ERR);
}

static void compute_undisturbed(struct product p) {
  change(p.a, 31, 131);
  CHECK_PRODUCT(p);
  CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

static void userfaultfd_refused(void) {
  forbid_userfaultfd(SECCOMP_RET_ERRNO | EPERM);
  compute_undisturbed(primed(NULL, NULL));
}

static void userfaultfd_trapped(void) {
  forbid_userfaultfd(SECCOMP_RET_TRAP);
  compute_undisturbed(primed(NULL, NULL));
}

static void userfaultfd_fatal(void) {
  forbid_userfaultfd(SECCOMP_RET_KILL_PROCESS);
  compute_undisturbed(primed(NULL, NULL));
}

/* What was allowed at the first call cannot be opened again. */
static void locked_down_between_calls(void) {
  struct product p = primed(NULL, NULL);
  closefrom(STDERR_FILENO + 1);
  forbid_userfaultfd(SECCOMP_RET_KILL_PROCESS);
  compute_undisturbed(p);
}

const struct hazard hazards[] = {
    CASE(userfaultfd_refused),
    CASE(userfaultfd_trapped),
    CASE(userfaultfd_fatal),
    CASE(locked_down_between_calls),
    END_OF_CASES,
};

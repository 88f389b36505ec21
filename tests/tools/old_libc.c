// On glibc 2.28, calls those of semblas's wrappers whose functions that library lacks, or keeps in
// libraries that this program does not load. It finds them as a program that probes would.
#define _GNU_SOURCE
#include <aio.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) \
  if (!(condition)) return fprintf(stderr, "not true: %s\n", #condition), 1
#define CALL(name, ...) ((long (*)())dlsym(RTLD_DEFAULT, #name))(__VA_ARGS__)

static int is_open(int descriptor) { return fcntl(descriptor, F_GETFD) != -1; }

int main(void) {
  REQUIRE(strcmp(gnu_get_libc_version(), "2.28") == 0);
  REQUIRE(dlerror() == NULL);

  REQUIRE(dup2(2, 50) == 50 && dup2(2, 51) == 51 && dup2(2, 900) == 900);
  REQUIRE((int)CALL(close_range, 50, 50, 0) == 0 ? !is_open(50) : errno == ENOSYS);
  CALL(closefrom, 52);
  REQUIRE(is_open(51) && !is_open(900));

  int status = 0;
  const int child = (int)CALL(_Fork);
  if (child == 0) _exit(7);
  REQUIRE(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);

  long random[2] = {0, 0};
  CALL(arc4random_buf, random, sizeof random);
  REQUIRE(random[0] != 0 && random[1] != 0);

  sigset_t none;
  sigemptyset(&none);
  REQUIRE((int)CALL(pthread_attr_setsigmask_np, NULL, &none) == ENOSYS);
  REQUIRE((int)CALL(pthread_sigmask, SIG_BLOCK, &none, NULL) == 0);
  REQUIRE((int)CALL(mq_send, -1, "", 0L, 0) == -1 && errno == EBADF);
  struct aiocb block = {.aio_fildes = -1, .aio_reqprio = -1};
  REQUIRE((int)CALL(aio_read, &block) == -1 && errno == EINVAL);
  return 0;
}

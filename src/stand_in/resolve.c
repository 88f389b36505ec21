// Points a stand-in's trampolines to where libsemblas.so says.
//
// That library is opened here and is no dependency, because the loader takes $ORIGIN from the path
// by which it found us, and for a Debian alternative that is a link in another folder.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void* Resolve(const char* symbol);

/// As trampolines.inc lays it out.
struct semblas_record {
  void* _Atomic target;
  char symbol[];
};

/// By this, host::Object knows that an object is no host.
__attribute__((visibility("default"))) void semblas_marker(void) {}

static _Noreturn void stop(const char* reason) {
  fprintf(stderr, "semblas: %s; lib/semblas/ must stay beside lib/libsemblas.so\n", reason);
  fflush(NULL);
  _exit(127);
}

/// The loader knows our folder as an absolute path, even if the program has changed its own since.
static void find_library(char* path, size_t capacity) {
  Dl_info self;
  if (dladdr((void*)find_library, &self) == 0) stop("a stand-in cannot find its own file");
  char folder[PATH_MAX];
  void* const handle = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == NULL || dlinfo(handle, RTLD_DI_ORIGIN, folder) != 0) stop(dlerror());
  const char* const slash = strrchr(self.dli_fname, '/');
  snprintf(path, capacity, "%s/%s", folder, slash != NULL ? slash + 1 : self.dli_fname);
  if (realpath(path, folder) == NULL) stop("a stand-in's file has been removed");
  *strrchr(folder, '/') = '\0';
  snprintf(path, capacity, "%s/../libsemblas.so", folder);
}

static Resolve* load_resolve(void) {
  void* resolve = dlsym(RTLD_DEFAULT, "semblas_resolve");  // A preloaded copy serves us too.
  if (resolve == NULL) {
    char path[PATH_MAX + NAME_MAX + 1];
    find_library(path, sizeof path);
    void* const library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (library != NULL) resolve = dlsym(library, "semblas_resolve");
    if (resolve == NULL) stop(dlerror());
  }
  return (Resolve*)resolve;
}

void* semblas_resolve_record(struct semblas_record* record) {
  static Resolve* _Atomic resolve;
  const int saved_errno = errno;
  if (resolve == NULL) resolve = load_resolve();
  record->target = resolve(record->symbol);
  errno = saved_errno;
  return record->target;
}

// Preloaded, it makes a machine on which no BLAS or LAPACK is installed.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

void* dlopen(const char* file, int mode) {
  const char* const slash = strrchr(file, '/');
  const char* const name = slash != NULL ? slash : file;
  if (!strstr(name, "semblas") && (strstr(name, "blas") || strstr(name, "lapack"))) {
    file = "libabsent.so";
  }
  return ((void* (*)(const char*, int))dlsym(RTLD_NEXT, "dlopen"))(file, mode);
}

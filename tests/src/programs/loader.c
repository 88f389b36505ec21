// loader keep|close MODULE...: loads each privately, as an interpreter does, and calls it.
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

int main(int argc, char** argv) {
  for (int i = 2; i < argc; ++i) {
    void* const module = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    assert(module != NULL);
    void (*const multiply)(void) = (void (*)(void))dlsym(module, "multiply");
    errno = EDOM;
    multiply();
    assert(errno == EDOM && dlerror() == NULL);
    if (strcmp(argv[1], "close") == 0) {
      dlclose(module);
      assert(dlopen(argv[i], RTLD_NOW | RTLD_NOLOAD) == NULL);
    }
  }
  return 0;
}

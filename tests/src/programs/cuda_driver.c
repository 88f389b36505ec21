// A libcuda.so.1 with two GPUs that have HMM. The program uses the second if HAS_CONTEXT is set.
#include <stdlib.h>

int cuDeviceGet(int* gpu, int ordinal) {
  *gpu = ordinal;
  return ordinal < 2 ? 0 : 101;
}

int cuDevicePrimaryCtxGetState(int gpu, unsigned* flags, int* is_active) {
  *flags = 0;
  *is_active = gpu == 1 && getenv("HAS_CONTEXT") != NULL;
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int gpu) {
  *value = attribute == 88;
  return gpu < 2 ? 0 : 101;
}

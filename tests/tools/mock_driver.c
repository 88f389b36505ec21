// A libcuda.so.1 that can only describe itself and its one GPU, as DRIVER and CAPABILITY say.
#include <stdlib.h>

int cuDriverGetVersion(int* version) {
  *version = atoi(getenv("DRIVER"));
  return 0;
}

int cuInit(unsigned flags) { return flags == 0 ? 0 : 1; }

int cuDeviceGet(int* gpu, int ordinal) {
  *gpu = ordinal;
  return ordinal == 0 ? 0 : 101;
}

int cuDeviceGetAttribute(int* value, int attribute, int gpu) {
  const int capability = atoi(getenv("CAPABILITY"));
  *value = attribute == 75 ? capability / 10 : attribute == 76 ? capability % 10 : 0;
  return gpu == 0 ? 0 : 101;
}

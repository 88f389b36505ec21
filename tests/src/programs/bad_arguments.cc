// Makes invalid calls, whose xerbla returns, throws as Octave's does, and jumps as R's does.
#include <csetjmp>
#include <cstdio>

extern "C" {
using Size = const int*;
using Array = double*;
void dgemm_(const char*, const char*, Size, Size, Size, Array, Array, Size, Array, Size, Array,
            Array, Size);
void dgemmt_(const char*, const char*, const char*, Size, Size, Array, Array, Size, Array, Size,
             Array, Array, Size);
}

static enum { returns, throws, jumps } manner;
static std::jmp_buf point;

extern "C" void xerbla_(const char* name, const int* position, int length) {
  while (name[length - 1] == ' ' || name[length - 1] == '\0') --length;
  std::printf("%.*s %d\n", length, name, *position);
  if (manner == throws) throw 1;
  if (manner == jumps) std::longjmp(point, 1);
}

int main() {
  const int one = 1;
  const int two = 2;
  double a[] = {1, 2, 3, 4};
  double c[] = {0, 0, 0, 0};
  for (int step = 0; step < 6; ++step) {
    manner = static_cast<decltype(manner)>(step / 2);
    if (setjmp(point) != 0) continue;
    try {
      if (step % 2 == 0) dgemm_("N", "N", &two, &two, &two, a, a, &one, a, &two, a, c, &two);
      if (step % 2 == 1) dgemmt_("L", "N", "N", &two, &two, a, a, &two, a, &two, a, c, &one);
      if (manner != returns) return 1;
    } catch (int) {
    }
  }
  dgemm_("N", "N", &two, &two, &two, a, a, &two, a, &two, a, c, &two);
  return c[3] == 22 ? 0 : 1;
}

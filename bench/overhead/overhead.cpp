// Measures what semblas adds to calls that it leaves alone, and to starting a process.
//
// Each figure is a difference within this run, between trials that take turns, so that a busy
// machine slows both sides alike.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <limits>
#include <string>

namespace {

using Trial = std::function<void()>;

void* symbol(const std::string& library, const char* name) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW);
  void* const address = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (address != nullptr) return address;
  std::fprintf(stderr, "%s\n", dlerror());
  std::exit(1);
}

constexpr int calls_per_trial = 500;

template <class... Args>
Trial repeated(void* routine, Args... args) {
  return [=] {
    for (int i = 0; i < calls_per_trial; ++i) reinterpret_cast<void (*)(Args...)>(routine)(args...);
  };
}

Trial dgemm_4x4(const std::string& library) {
  static const int n = 4;
  static const double one = 1;
  static std::array<double, 16> a{};
  static std::array<double, 16> c{};
  return repeated(symbol(library, "dgemm_"), "N", "N", &n, &n, &n, &one, a.data(), &n, a.data(), &n,
                  &one, c.data(), &n);
}

Trial ddot_1(const std::string& library) {
  static const int n = 1;
  static const double x = 1;
  return repeated(symbol(library, "ddot_"), &n, &x, &n, &x, &n);
}

Trial start_true(const std::string& preload) {
  return [setting = "LD_PRELOAD=" + preload]() mutable {
    std::string program = "/bin/true";
    const std::array<char*, 2> arguments{program.data()};
    const std::array<char*, 2> environment{setting.data()};
    pid_t child = 0;
    if (posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environment.data()) !=
        0) {
      std::exit(1);
    }
    waitpid(child, nullptr, 0);
  };
}

void compare(const char* what, const std::array<Trial, 2>& trials, int rounds, double scale,
             const char* unit) {
  std::array<double, 2> least{};
  least.fill(std::numeric_limits<double>::max());
  for (int round = 0; round < 2 * rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    trials[round % 2]();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    least[round % 2] = std::min(least[round % 2], took.count() * scale);
  }
  std::printf("%-36s %8.1f %8.1f %+8.1f %s\n", what, least[0], least[1], least[1] - least[0], unit);
}

}  // namespace

int main() {
  Dl_info self{};
  dladdr(symbol("libsemblas.so", "semblas_resolve"), &self);
  const std::string preload = self.dli_fname;
  const std::string stand_in = preload.substr(0, preload.rfind('/')) + "/semblas/libblas.so.3";
  const std::string host = SEMBLAS_HOST_LIBRARY;
  constexpr double ns = 1e9 / calls_per_trial;

  std::printf("%-36s %8s %8s %8s\n", "", "without", "with", "added");
  compare("4 x 4 dgemm_, libsemblas.so", {dgemm_4x4(host), dgemm_4x4(preload)}, 3000, ns, "ns");
  compare("4 x 4 dgemm_, stand-in", {dgemm_4x4(host), dgemm_4x4(stand_in)}, 3000, ns, "ns");
  compare("ddot_ forwarded by the stand-in", {ddot_1(host), ddot_1(stand_in)}, 3000, ns, "ns");
  compare("starting /bin/true, preloaded", {start_true(""), start_true(preload)}, 300, 1e6, "us");
}

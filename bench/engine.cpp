#include "bench/engine.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include "core/settings.hpp"
#include "device/driver.hpp"
#include "include/semblas/semblas.h"

namespace semblas::bench {
namespace {

/// As the dynamic linker binds a program's reference to it.
void* find_symbol(const std::string& name) {
  void* const address = dlsym(RTLD_DEFAULT, name.c_str());
  if (address == nullptr) throw std::runtime_error("no loaded library has " + name);
  return address;
}

/// Calls a Fortran routine as C programs do, without the lengths of its strings.
template <class... Arguments>
void call_fortran(void* routine, Arguments*... arguments) {
  reinterpret_cast<void (*)(Arguments * ...)>(routine)(arguments...);
}

class Linked : public Engine {
 public:
  void run(const BlasCall& call) override {
    void*& routine = routines_[{call.kernel, call.element()}];
    if (routine == nullptr) routine = find_symbol(routine_name(call.kernel, call.element()) + "_");
    with_scalar(call.element(), [&](auto zero) { run_as<decltype(zero)>(routine, call); });
  }

  void factor(const device::SolverCall& call) override {
    void* const routine = find_symbol(routine_name(call.routine) + "_");
    const auto n = static_cast<int>(call.a.rows);
    const int length = 256 * n;
    int info = 0;
    if (call.routine == device::Solver::potrf) {
      call_fortran(routine, "L", &n, call.a.data, &n, &info);
    } else if (call.routine == device::Solver::getrf) {
      call_fortran(routine, &n, &n, call.a.data, &n, call.pivots.data, &info);
    } else {
      work_.resize(length);
      call_fortran(routine, &n, &n, call.a.data, &n, call.values.data, work_.data(), &length,
                   &info);
    }
    if (info != 0) throw std::runtime_error("INFO is " + std::to_string(info));
  }

  void solve(const MatrixView& a, const MatrixView& b, const MatrixView& x) override {
    const auto n = static_cast<int>(a.rows);
    const int one = 1;
    std::vector<int> pivots(n);
    work_.resize(n);
    const auto single_work = std::make_unique_for_overwrite<float[]>(a.rows * (a.rows + 1));
    int steps = 0;
    int info = 0;
    call_fortran(find_symbol("dsgesv_"), &n, &one, a.data, &n, pivots.data(), b.data, &n, x.data,
                 &n, work_.data(), single_work.get(), &steps, &info);
    if (info != 0) throw std::runtime_error("INFO is " + std::to_string(info));
  }

 private:
  // Where a complex routine takes a real scalar, it finds the real part at the same address.
  template <Scalar T>
  static void run_as(void* routine, const BlasCall& call) {
    const auto narrow = [](Index value) { return static_cast<int>(value); };
    const int m = narrow(call.c.rows), n = narrow(call.c.cols), k = narrow(call.depth());
    const int lda = narrow(call.a.ld), ldb = narrow(call.b.ld), ldc = narrow(call.c.ld);
    const T alpha = scalar_cast<T>(call.alpha), beta = scalar_cast<T>(call.beta);
    std::byte *a = call.a.data, *b = call.b.data, *c = call.c.data;
    const char* op = &"NTC"[static_cast<int>(call.op_a)];

    if (call.kernel == Kernel::gemm) {
      call_fortran(routine, op, "N", &m, &n, &k, &alpha, a, &lda, b, &ldb, &beta, c, &ldc);
    } else if (call.kernel == Kernel::gemmt) {
      call_fortran(routine, "L", op, "N", &n, &k, &alpha, a, &lda, b, &ldb, &beta, c, &ldc);
    } else if (call.is_symmetric_product()) {
      call_fortran(routine, "L", "L", &m, &n, &alpha, a, &lda, b, &ldb, &beta, c, &ldc);
    } else if (call.is_rank_k()) {
      call_fortran(routine, "L", op, &n, &k, &alpha, a, &lda, &beta, c, &ldc);
    } else if (call.is_rank_2k()) {
      call_fortran(routine, "L", op, &n, &k, &alpha, a, &lda, b, &ldb, &beta, c, &ldc);
    } else {
      call_fortran(routine, "L", "L", op, "N", &m, &n, &alpha, a, &lda, c, &ldc);
    }
  }

  std::map<std::pair<Kernel, Element>, void*> routines_;
  std::vector<double> work_;
};

class Semblas : public Linked {
 public:
  bool remembers() const override { return true; }

  void finish(const MatrixView& result) override {
    // Then nothing has been written, and a touch here and there brings a lazy result home as well.
    read_every(only_keeps_time() ? Index{1} << 20 : 4096, result);
  }

  Sample reading() override {
    semblas_counters now;
    get_counters_(&now, sizeof now);
    if (now.device_errors > 0) throw std::runtime_error("semblas met an error of the GPU");
    return {.seconds = now.offload_seconds + now.host_seconds,
            .compute_seconds = now.compute_seconds,
            .copy_in_seconds = now.copy_in_seconds,
            .copy_out_seconds = now.copy_out_seconds,
            .offloaded_calls = now.offloaded_calls,
            .bytes_to_device = now.bytes_to_device};
  }
  bool is_modelled() const override { return only_keeps_time(); }

 private:
  decltype(&semblas_get_counters) get_counters_ =
      reinterpret_cast<decltype(get_counters_)>(find_symbol("semblas_get_counters"));
};

/// One call of cuBLAS, real or simulated, through the back end's thin wrapper.
class Resident : public Engine {
 public:
  explicit Resident(bool times_transfers)
      : opened_(device::open_driver(settings(), host::default_library())),
        times_transfers_(times_transfers) {
    if (!opened_.driver) throw std::runtime_error(opened_.no_gpu);
    thread_state_ = opened_.driver->enter("bench");
    pinned_ = gpu().allocate_pinned(device::max_transfer_bytes);
    if (times_transfers) spare_ = gpu().allocate(device::max_transfer_bytes);
  }
  ~Resident() override { opened_.driver->leave(thread_state_); }

  std::string description() const override {
    return std::to_string(opened_.driver->gpu_count()) + " x " + gpu().info().name;
  }

  void admit(const MatrixView& matrix) override {
    MatrixView twin = matrix;
    const Index alignment = 256 / matrix.element_bytes();
    twin.ld = (matrix.rows + alignment - 1) / alignment * alignment;
    twin.data = gpu().allocate(twin.pitch_bytes() * twin.cols);
    if (twin.data == nullptr) throw std::runtime_error("the operands do not fit on the GPU");
    twins_[matrix.data] = twin;
    in_slices(matrix, [&](const MatrixView& host, const MatrixView& pinned, const MatrixView& to) {
      std::memcpy(pinned.data, host.data, host.bytes());
      stream().upload(pinned, to, diagonals::all);
      stream().synchronize();
    });
  }

  void release(const MatrixView& matrix) noexcept override {
    gpu().free(twins_[matrix.data].data);
    twins_.erase(matrix.data);
  }

  void fetch(const MatrixView& matrix) override {
    in_slices(matrix, [&](const MatrixView& host, const MatrixView& pinned, const MatrixView& at) {
      stream().download(at, pinned);
      stream().synchronize();
      std::memcpy(host.data, pinned.data, host.bytes());
    });
  }

  void run(const BlasCall& call) override {
    BlasCall moved = call;
    moved.a = twins_.at(call.a.data);
    if (call.has_b()) moved.b = twins_.at(call.b.data);
    moved.c = twins_.at(call.c.data);
    stream().run(moved);
  }

  void factor(const device::SolverCall& call) override {
    device::SolverCall moved = call;
    moved.a = twins_.at(call.a.data);
    moved.pivots.data = moved.values.data = twins_.at(call.values.data).data;
    moved.info.data = moved.values.at(call.values.rows, 0);
    stream().solve(moved);
  }

  void finish(const MatrixView& result) override {
    if (times_transfers_) imitate_transfers(result.bytes());
    stream().synchronize();
  }
  Sample reading() override { return {.seconds = opened_.driver->cores().now()}; }
  bool is_modelled() const override { return !opened_.simulated.empty(); }

 private:
  device::Gpu& gpu() const { return opened_.driver->gpu(0); }
  device::Stream& stream() const { return gpu().stream(device::StreamKind::compute); }

  /// Moves as much as two inputs and a result of this size, and leaves the matrices alone.
  void imitate_transfers(Index bytes) {
    for (Index done = 0; done < bytes; done += device::max_transfer_bytes) {
      const Index count = std::min(bytes - done, device::max_transfer_bytes) / 8;
      const MatrixView pinned{pinned_, count, 1, count, Element::d};
      const MatrixView spare{spare_, count, 1, count, Element::d};
      for (int input = 0; input < 2; ++input) stream().upload(pinned, spare, diagonals::all);
      stream().download(spare, pinned);
      if (!only_keeps_time()) stream().synchronize();
    }
  }

  /// Calls `move` with each run of columns that fits the pinned buffer, in all its three places.
  template <class Move>
  void in_slices(const MatrixView& matrix, const Move& move) {
    if (only_keeps_time()) return;
    const Index step = device::max_transfer_bytes / matrix.pitch_bytes();
    for (Index j = 0; j < matrix.cols; j += step) {
      const Range cols{j, std::min(j + step, matrix.cols)};
      const MatrixView host = matrix.block(matrix.all_rows(), cols);
      MatrixView pinned = host;
      pinned.data = pinned_;
      move(host, pinned, twins_.at(matrix.data).block(matrix.all_rows(), cols));
    }
  }

  device::Opened opened_;
  bool times_transfers_;
  std::byte* spare_ = nullptr;
  device::Driver::ThreadState thread_state_;
  std::byte* pinned_ = nullptr;
  std::map<const std::byte*, MatrixView> twins_;
};

}  // namespace

std::unique_ptr<Engine> make_engine(const EngineChoice& choice) {
  switch (choice.kind) {
    case EngineKind::linked:
      return std::make_unique<Linked>();
    case EngineKind::semblas:
      return std::make_unique<Semblas>();
    case EngineKind::resident:
    case EngineKind::port:
      return std::make_unique<Resident>(choice.kind == EngineKind::port);
    case EngineKind::copying:
      return peers().copying();
    case EngineKind::tiled:
      return make_tiled_engine(choice);
    case EngineKind::refining:
      return peers().refining(choice.precision);
    case EngineKind::xt:
      break;
  }
  return peers().xt(choice.tile, choice.memory == Memory::autopin);
}

Peers& peers() {
  static Peers* const loaded = [] {
    void* const module = dlopen("$ORIGIN/../lib/semblas/libsemblas-peers.so", RTLD_NOW);
    if (module == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<decltype(&semblas_bench_peers)>(dlsym(module, "semblas_bench_peers"))();
  }();
  return *loaded;
}

bool only_keeps_time() { return !settings().simulate_arithmetic; }

std::string routine_name(Kernel kernel, Element element) {
  constexpr std::array names{"gemm", "gemmt", "symm",  "hemm", "syrk",
                             "herk", "syr2k", "her2k", "trmm", "trsm"};
  return "sdcz"[static_cast<int>(element)] + std::string(names[static_cast<int>(kernel)]);
}

std::string routine_name(device::Solver routine) {
  if (routine == device::Solver::getrf) return "dgetrf";
  return routine == device::Solver::potrf ? "dpotrf" : "dgeqrf";
}

}  // namespace semblas::bench

// NVIDIA's ways of multiplying host matrices in double precision, as engines.
#include <cublasXt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <map>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "bench/engine.hpp"

namespace semblas::bench {
namespace {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string("cannot ") + action + ": " + cudaGetErrorString(status));
}

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string("cannot ") + action + ": " + cublasGetStatusString(status));
}

void require_plain_dgemm(const BlasCall& call) {
  if (call.kernel == Kernel::gemm && call.element() == Element::d && call.op_a == Op::none) return;
  throw std::runtime_error("this engine runs only dgemm without transposition");
}

/// Device memory and the handle are ready before the clock starts.
class Copying : public Engine {
 public:
  Copying() { check(cublasCreate(&handle_), "start cuBLAS"); }
  ~Copying() override { (void)cublasDestroy(handle_); }

  void admit(const MatrixView& matrix) override {
    check(cudaMalloc(&twins_[matrix.data], matrix.bytes()), "allocate device memory");
  }
  void release(const MatrixView& matrix) noexcept override {
    (void)cudaFree(twins_[matrix.data]);
    twins_.erase(matrix.data);
  }

  // All is on stream 0, so the copies and the kernel are in order, and the last copy waits.
  void run(const BlasCall& call) override {
    require_plain_dgemm(call);
    const double alpha = call.alpha.real();
    const double beta = call.beta.real();
    upload(call.a);
    upload(call.b);
    if (call.reads_c()) upload(call.c);
    check(cublasDgemm_64(handle_, CUBLAS_OP_N, CUBLAS_OP_N, call.c.rows, call.c.cols, call.depth(),
                         &alpha, twin(call.a), call.a.ld, twin(call.b), call.b.ld, &beta,
                         twin(call.c), call.c.ld),
          "run cublasDgemm");
    check(cudaMemcpy(call.c.data, twin(call.c), call.c.bytes(), cudaMemcpyDeviceToHost),
          "copy from the GPU");
  }

  // Only the copies. cuSOLVER's part is timed on resident data.
  void factor(const device::SolverCall& call) override {
    upload(call.a);
    check(cudaMemcpy(call.a.data, twin(call.a), call.a.bytes(), cudaMemcpyDeviceToHost),
          "copy from the GPU");
  }
  bool factors() const override { return false; }

 private:
  double* twin(const MatrixView& matrix) { return static_cast<double*>(twins_.at(matrix.data)); }
  void upload(const MatrixView& matrix) {
    check(cudaMemcpy(twin(matrix), matrix.data, matrix.bytes(), cudaMemcpyHostToDevice),
          "copy to the GPU");
  }

  cublasHandle_t handle_ = nullptr;
  std::map<const std::byte*, void*> twins_;
};

/// On all visible GPUs, with no share for the CPU. Its calls block.
class Xt : public Engine {
 public:
  Xt(int tile, bool autopin) {
    int count = 0;
    check(cudaGetDeviceCount(&count), "count the GPUs");
    std::vector<int> ordinals(count);
    std::iota(ordinals.begin(), ordinals.end(), 0);
    check(cublasXtCreate(&handle_), "start cuBLASXt");
    check(cublasXtDeviceSelect(handle_, count, ordinals.data()), "give cuBLASXt the GPUs");
    if (tile > 0) check(cublasXtSetBlockDim(handle_, tile), "set cuBLASXt's tile");
    const auto mode = autopin ? CUBLASXT_PINNING_ENABLED : CUBLASXT_PINNING_DISABLED;
    check(cublasXtSetPinningMemMode(handle_, mode), "set cuBLASXt's pinning");
  }
  ~Xt() override { (void)cublasXtDestroy(handle_); }

  void run(const BlasCall& call) override {
    require_plain_dgemm(call);
    const double alpha = call.alpha.real();
    const double beta = call.beta.real();
    check(cublasXtDgemm(handle_, CUBLAS_OP_N, CUBLAS_OP_N, call.c.rows, call.c.cols, call.depth(),
                        &alpha, call.a.as<double>(), call.a.ld, call.b.as<double>(), call.b.ld,
                        &beta, call.c.as<double>(), call.c.ld),
          "run cublasXtDgemm");
  }

  void factor(const device::SolverCall& /*call*/) override {
    throw std::runtime_error("cuBLASXt has no factorizations");
  }

 private:
  cublasXtHandle_t handle_ = nullptr;
};

class CudaPeers : public Peers {
 public:
  std::unique_ptr<Engine> copying() override { return std::make_unique<Copying>(); }
  std::unique_ptr<Engine> xt(int tile, bool autopin) override {
    return std::make_unique<Xt>(tile, autopin);
  }
  void pin(const MatrixView& matrix) override {
    check(cudaHostRegister(matrix.data, matrix.bytes(), cudaHostRegisterPortable), "pin a matrix");
  }
  void unpin(const MatrixView& matrix) noexcept override { (void)cudaHostUnregister(matrix.data); }
};

}  // namespace

Peers* semblas_bench_peers() {
  static CudaPeers peers;
  return &peers;
}

}  // namespace semblas::bench

// A Stream on CUDA.
#pragma once

#include <array>
#include <optional>

#include "device/cuda/cublas.hpp"
#include "device/cuda/event_pool.hpp"
#include "device/cuda/functors.hpp"
#include "device/cuda/handles.hpp"
#include "device/cuda/startup_clock.hpp"
#include "device/driver.hpp"

namespace semblas::device::cuda {

class CudaStream final : public Stream {
 public:
  /// Its GPU must be current here and in the destructor. Only streams that compute get a workspace.
  CudaStream(int ordinal, StreamKind kind, Index workspace_bytes, EventPool& events,
             StartupClock& startup);

  void wait(Event event) override;
  Event record(bool timed) override;
  void synchronize() override;
  void upload(const MatrixView& pinned, const MatrixView& to, Range diagonals) override;
  void download(const MatrixView& from, const MatrixView& pinned) override;
  void copy(const Gpu& source, const MatrixView& from, const MatrixView& to,
            Range diagonals) override;
  void run(const BlasCall& call) override;

  /// Waits for all its work, whatever errors that reports. Says whether the stream still works.
  bool drain() noexcept;

 private:
  /// A packed matrix of this shape, which stream order keeps from being in use twice.
  MatrixView scratch_like(const MatrixView& shape);
  void launch_over(const MatrixView& grid, const Functor& functor);
  void copy_band(const MatrixView& from, const MatrixView& to, Range diagonals);
  void run_gemmt(const BlasCall& call, Range order);

  int ordinal_;
  EventPool& events_;
  StartupClock& startup_;
  OwnedStream stream_;
  DeviceMemory scratch_;
  std::optional<Cublas> cublas_;
  std::array<bool, std::variant_size_v<Functor>> is_loaded_{};
};

}  // namespace semblas::device::cuda

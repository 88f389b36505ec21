// The strategy of cuBLASXt and NVBLAS on one simulated GPU, for its time alone: tiles of the result
// in turn, each fetching its row of A and its column of B, and nothing kept.
#include <array>
#include <optional>
#include <stdexcept>

#include "bench/engine.hpp"
#include "core/settings.hpp"
#include "device/driver.hpp"

namespace semblas::bench {
namespace {

using device::Event;
using device::StreamKind;

/// Two sets of tiles alternate, so that copies overlap kernels as far as the host can feed them.
/// CUDA stages a pageable copy on the calling thread, which is charged at one core's rate.
class Tiled : public Engine {
 public:
  explicit Tiled(const EngineChoice& choice)
      : opened_(device::open_driver(settings(), host::default_library())),
        tile_(choice.tile > 0 ? choice.tile : 1024),
        pins_(choice.memory == Memory::autopin) {
    if (!opened_.driver) throw std::runtime_error(opened_.no_gpu);
    if (!only_keeps_time()) throw std::runtime_error("this engine computes nothing");
    thread_state_ = opened_.driver->enter("bench");
    for (std::byte*& buffer : pinned_) buffer = gpu().allocate_pinned(device::max_transfer_bytes);
    for (auto* slots : {&a_, &b_, &c_}) {
      for (Slot& slot : *slots) slot.data = gpu().allocate(tile_ * tile_ * 8);
    }
  }
  ~Tiled() override { opened_.driver->leave(thread_state_); }

  void run(const BlasCall& call) override {
    if (pins_) charge(call.a.bytes() + call.b.bytes() + call.c.bytes(), pinning_cost);
    std::optional<MatrixView> finished;
    for (Index j = 0; j < ceil_div(call.c.cols, tile_); ++j) {
      for (Index i = 0; i < ceil_div(call.c.rows, tile_); ++i) {
        std::swap(c_[0], c_[1]);
        const MatrixView c = c_[0].view(length(call.c.rows, i), length(call.c.cols, j));
        for (Index l = 0; l < ceil_div(call.depth(), tile_); ++l) {
          add_product(c, length(call.depth(), l), l == 0);
          if (l == 0 && finished) download(*finished, c_[1]);
        }
        finished = c;
      }
    }
    if (finished) download(*finished, c_[0]);
  }

  void factor(const device::SolverCall& /*call*/) override {
    throw std::runtime_error("cuBLASXt has no factorizations");
  }
  void finish(const MatrixView& /*result*/) override {}
  Sample reading() override { return {.seconds = opened_.driver->cores().now()}; }
  bool is_modelled() const override { return true; }

 private:
  /// Pinning and unpinning a byte, in copies of it: what the simulator charges semblas.
  static constexpr Index pinning_cost = 4;

  struct Slot {
    std::byte* data = nullptr;
    std::optional<Event> last_kernel;

    MatrixView view(Index rows, Index cols) const { return {data, rows, cols, rows, Element::d}; }
  };

  device::Gpu& gpu() const { return opened_.driver->gpu(0); }
  device::Stream& stream(StreamKind kind) const { return gpu().stream(kind); }
  Index length(Index all, Index index) const { return Range{0, all}.step(index, tile_).size(); }
  void charge(Index bytes, Index times) {
    opened_.driver->cores().charge({.copied_bytes = bytes * times});
  }
  void await(const Slot& slot) {
    for (int rounds = 0; slot.last_kernel && !gpu().is_done(*slot.last_kernel);) {
      opened_.driver->cores().idle(rounds++);
    }
  }

  void in_slices(const MatrixView& tile, std::byte* buffer,
                 FunctionRef<void(const MatrixView&, const MatrixView&)> move) {
    const Index width = device::max_transfer_bytes / tile.pitch_bytes();
    for (Index j = 0; j < ceil_div(tile.cols, width); ++j) {
      const MatrixView slice = tile.block(tile.all_rows(), tile.all_cols().step(j, width));
      if (!pins_) charge(slice.bytes(), 1);
      move({buffer, slice.rows, slice.cols, slice.rows, Element::d}, slice);
    }
  }

  void add_product(const MatrixView& c, Index depth, bool is_first) {
    std::swap(a_[0], a_[1]);
    std::swap(b_[0], b_[1]);
    await(a_[0]);
    const BlasCall product{.beta = is_first ? 0 : 1,
                           .a = a_[0].view(c.rows, depth),
                           .b = b_[0].view(depth, c.cols),
                           .c = c};
    for (const MatrixView& input : {product.a, product.b}) {
      in_slices(input, pinned_[0], [&](const MatrixView& pinned, const MatrixView& slice) {
        stream(StreamKind::upload).upload(pinned, slice, diagonals::all);
      });
    }
    stream(StreamKind::compute).wait(stream(StreamKind::upload).record(false));
    stream(StreamKind::compute).run(product);
    a_[0].last_kernel = c_[0].last_kernel = stream(StreamKind::compute).record(false);
  }

  void download(const MatrixView& c, const Slot& slot) {
    await(slot);
    in_slices(c, pinned_[1], [&](const MatrixView& pinned, const MatrixView& slice) {
      stream(StreamKind::download).download(slice, pinned);
    });
    stream(StreamKind::download).synchronize();
  }

  device::Opened opened_;
  Index tile_;
  bool pins_;
  device::Driver::ThreadState thread_state_;
  std::array<std::byte*, 2> pinned_{};
  std::array<Slot, 2> a_;
  std::array<Slot, 2> b_;
  std::array<Slot, 2> c_;
};

}  // namespace

std::unique_ptr<Engine> make_tiled_engine(const EngineChoice& choice) {
  return std::make_unique<Tiled>(choice);
}

}  // namespace semblas::bench

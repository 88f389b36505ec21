#include "blas/execute.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "blas/level3.hpp"
#include "sched/offload.hpp"
#include "sched/program_state.hpp"

namespace semblas::blas {
namespace {

/// Copies a vector with any increment to its packed form, or back.
void exchange(const MatrixView& strided, Index increment, const MatrixView& packed, bool packs) {
  const Index length = packed.rows * packed.cols;
  const Index size = packed.element_bytes();
  // With a negative increment the first element is the last in memory.
  std::byte* first = strided.data + (increment < 0 ? (1 - length) * increment * size : 0);
  const Index run = increment == 1 ? length : 1;
  for (Index i = 0; i < length; i += run) {
    std::byte* own = packed.data + i * size;
    std::byte* theirs = first + i * increment * size;
    std::memcpy(packs ? own : theirs, packs ? theirs : own, run * size);
  }
}

/// The reference's updates form (alpha y) x and a GPU's form alpha (y x), which can overflow or
/// underflow where the result does not: LAPACK's sytf2 gives 1 / pivot for alpha. So this takes
/// alpha's power of two out of it, and gives the power that the last vector must be scaled by.
int move_exponent_to_vector(BlasCall& update) {
  const sched::ProgramState program_state;
  const double size = std::max(std::abs(update.alpha.real()), std::abs(update.alpha.imag()));
  if (!std::isfinite(size)) return 0;
  const int uses = update.has_b() ? 1 : 2;
  const int exponent = std::ilogb(size) / uses;
  update.alpha = {std::ldexp(update.alpha.real(), -uses * exponent),
                  std::ldexp(update.alpha.imag(), -uses * exponent)};
  return exponent;
}

void scale(const MatrixView& packed, int exponent) {
  with_scalar(packed.element, [&]<Scalar T>(T) {
    for (Real<T>& part : std::span(packed.as<Real<T>>(), packed.bytes() / sizeof(Real<T>))) {
      part = std::ldexp(part, exponent);
    }
  });
}

/// Level 3 on packed copies of the vectors. They are made only once the GPUs have the call: beside
/// a matrix of few columns, copying takes as long as the host's arithmetic.
class Level2 final : public Level3 {
 public:
  Level2(const BlasCall& packed, const host::Library& host, std::array<bool, 3> is_vector,
         FunctionRef<void()> pack)
      : Level3(packed, host, is_vector), pack_(pack) {}

  void add_tasks(sched::Graph& graph, const sched::Plan& plan) const override {
    pack_();
    Level3::add_tasks(graph, plan);
  }
  std::function<double()> prepare_check() const override {
    pack_();
    return Level3::prepare_check();
  }

 private:
  FunctionRef<void()> pack_;
};

}  // namespace

void execute(const BlasCall& call, const sched::Caller& caller) {
  sched::offload(Level3(call, caller.host), caller);
}

void execute(const Level2Call& level2, const sched::Caller& caller) {
  BlasCall call = level2.call;
  const std::array views{&call.a, &call.b, &call.c};
  const std::array given{call.a, call.b, call.c};
  std::array<std::unique_ptr<std::byte[]>, 3> vectors;  // NOLINT(*-c-arrays): left untouched
  std::array<bool, 3> is_vector{};
  for (std::size_t i = 0; i < views.size(); ++i) {
    is_vector[i] = level2.increments[i] != 0;
    if (!is_vector[i]) continue;
    vectors[i].reset(new std::byte[given[i].bytes()]);
    *views[i] = {vectors[i].get(), given[i].rows, given[i].cols, given[i].rows, given[i].element};
  }
  const bool is_update = !is_vector[2];  // Then every input is a packed copy of ours.
  int exponent = is_update ? move_exponent_to_vector(call) : 0;
  bool is_packed = false;
  const auto pack = [&] {
    if (std::exchange(is_packed, true)) return;
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (!is_vector[i] || (views[i] == &call.c && !call.reads_c())) continue;
      exchange(given[i], level2.increments[i], *views[i], true);
    }
  };
  // A vector may be part of a lazy result, which must not be touched under the runtime's lock.
  if (cache::lazy::is_in_use()) pack();
  const auto prepare = [&] {
    pack();
    if (exponent != 0) scale(call.has_b() ? call.b : call.a, std::exchange(exponent, 0));
  };
  if (sched::offload(Level2(call, caller.host, is_vector, prepare), caller) && is_vector[2]) {
    exchange(level2.call.c, level2.increments[2], call.c, false);
  }
}

}  // namespace semblas::blas

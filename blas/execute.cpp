#include "blas/execute.hpp"

#include <cstring>

#include "blas/level3.hpp"
#include "core/matrix.hpp"
#include "sched/offload.hpp"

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

}  // namespace

void execute(const BlasCall& call, const sched::Caller& caller) {
  sched::offload(Level3(call, caller.host), caller);
}

void execute(const Level2Call& level2, const sched::Caller& caller) {
  BlasCall call = level2.call;
  const std::array views{&call.a, &call.b, &call.c};
  std::array<Matrix, 3> vectors;
  std::array<bool, 3> is_vector{};
  for (std::size_t i = 0; i < views.size(); ++i) {
    is_vector[i] = level2.increments[i] != 0;
    if (!is_vector[i]) continue;
    vectors[i] = Matrix(views[i]->rows, views[i]->cols, views[i]->element);
    if (views[i] != &call.c || call.reads_c())
      exchange(*views[i], level2.increments[i], vectors[i].view(), true);
    *views[i] = vectors[i].view();
  }
  if (sched::offload(Level3(call, caller.host, is_vector), caller) && is_vector[2]) {
    exchange(level2.call.c, level2.increments[2], call.c, false);
  }
}

}  // namespace semblas::blas

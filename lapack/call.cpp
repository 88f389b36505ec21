#include "lapack/call.hpp"

#include <algorithm>

namespace semblas::lapack {

void Call::add_tasks(sched::Graph& graph, const sched::Plan& plan) const {
  graph.keep_inputs();
  compute(graph, plan);
}

void require_success(sched::Graph& graph, const MatrixView& status) {
  graph.bring_home(status);
  const auto is_set = [](std::byte byte) { return byte != std::byte{0}; };
  if (std::any_of(status.data, status.data + status.bytes(), is_set)) throw sched::Declined();
}

}  // namespace semblas::lapack

// Predicts how long refinement takes on some GPUs, and so which factors to try first.
#pragma once

#include "refine/system.hpp"
#include "sched/cost_model.hpp"

namespace semblas::refine {

class Costs {
 public:
  Costs(const System& system, const sched::CostModel& model, std::vector<int> gpus)
      : system_(system), model_(model), gpus_(std::move(gpus)) {}

  /// For the first factors.
  Precision best_precision() const;
  /// All of it, if so much of A must be sent first.
  double seconds(double missing_bytes) const;
  /// As Operators::steps_worth.
  Index steps_worth(Precision precision) const;

 private:
  double factor_seconds(Element element, Precision precision) const;
  /// A product with A and a solve, on so many columns.
  double step_seconds(Index cols) const;
  double resident_seconds(Precision precision) const;
  double moving_seconds(double bytes) const;

  const System& system_;
  const sched::CostModel& model_;
  std::vector<int> gpus_;
};

/// What refinement usually amounts to on the host. Its flops leave out all but the first step.
device::HostWork host_work_of(const System& system);

}  // namespace semblas::refine

// A system's operators on the host's BLAS and LAPACK.
#pragma once

#include "core/scratch.hpp"
#include "host/library.hpp"
#include "refine/system.hpp"

namespace semblas::refine {

class OnHost final : public Operators {
 public:
  /// `pivots` are int64.
  OnHost(const System& system, const MatrixView& pivots, const host::Library& host)
      : system_(system), pivots_(pivots), host_(host) {}

  void add_magnitudes(const MatrixView& sums) override { subtract_precisely({}, sums); }
  std::vector<Precision> precisions() const override { return {Precision::full}; }
  bool factor(Precision precision, double scale) override;
  void solve(const MatrixView& b) override;
  void subtract(const MatrixView& x, const MatrixView& r) override {
    host_.run(system_.subtraction(x, r));
  }
  void subtract_precisely(const MatrixView& x, const MatrixView& sums) override;
  Index steps_worth(Precision precision) const override;

  /// Overwrites A with its factors.
  void deliver_factors(double scale) const;

 private:
  const System& system_;
  MatrixView pivots_;
  const host::Library& host_;
  std::optional<Scratch> own_room_;
  MatrixView factors_;
};

}  // namespace semblas::refine

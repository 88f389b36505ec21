#include "refine/costs.hpp"

#include "sched/sweep_time.hpp"

namespace semblas::refine {
namespace {

/// What it usually takes, the first solve included, from full factors and from 11-bit updates.
constexpr double usual_steps = 4;
constexpr double rounded_steps = 12;
/// How often 11 bits are taken to be too few, so that all is done again.
constexpr double rounded_risk = 0.25;
/// A solve's wait for each unknown, and a step's for its launches and transfers.
constexpr double unknown_seconds = 0.2e-6;
constexpr double launches_seconds = 150e-6;
/// The cost of a precise product, over that of a plain one.
constexpr double precise_cost = 10;

device::SolverCall factorization_of(const System& system, Element element) {
  device::SolverCall call{system.is_hermitian() ? device::Solver::potrf : device::Solver::getrf,
                          system.request.uplo};
  call.a = system.request.a;
  call.a.element = element;
  return call;
}

double a_bytes_of(const System& system) {
  return static_cast<double>(
      sched::Operand{system.request.a, sched::Access::read, system.request.a_diagonals()}.bytes());
}

}  // namespace

double Costs::factor_seconds(Element element, Precision precision) const {
  device::SolverCall call = factorization_of(system_, element);
  call.precision = precision;
  return sched::SweepTime(model_, call, gpus_).best(Panels::automatic, 0, call.a.cols).seconds;
}

double Costs::step_seconds(Index cols) const {
  const int gpu = gpus_.front();
  const double flops = system_.pass_flops() * static_cast<double>(cols);
  const device::GpuInfo& info = model_.machine().gpus[gpu];
  const double streaming = 2 * a_bytes_of(system_) * info.sharers / info.rates.memory;
  const double products = system_.method == Solve::accurate ? precise_cost : 1;
  const auto vector_bytes = static_cast<double>(system_.x.rows * system_.x.element_bytes() * cols);
  return std::max(streaming, products * flops / model_.gpu_flops(gpu, Element::d)) +
         unknown_seconds * static_cast<double>(system_.x.rows) + launches_seconds +
         moving_seconds(4 * vector_bytes);
}

double Costs::moving_seconds(double bytes) const {
  const device::GpuInfo& info = model_.machine().gpus[gpus_.front()];
  return std::max(bytes * info.sharers / info.rates.link,
                  model_.staging_seconds({.copied_bytes = static_cast<Index>(bytes)}));
}

double Costs::resident_seconds(Precision precision) const {
  const Element element = system_.factor_element();
  const double step = step_seconds(system_.x.cols);
  const double full = factor_seconds(element, Precision::full) + usual_steps * step;
  if (precision == Precision::full) return full;
  return factor_seconds(element, precision) + rounded_steps * step + rounded_risk * full;
}

Precision Costs::best_precision() const {
  if (system_.method != Solve::mixed) return Precision::full;
  if (system_.precision) return *system_.precision;
  const double full = resident_seconds(Precision::full);
  const double tf32 = resident_seconds(Precision::tf32);
  // FP16's narrow range loses a badly scaled matrix, so it must win clearly.
  if (1.1 * resident_seconds(Precision::fp16) < std::min(full, tf32)) return Precision::fp16;
  return tf32 < full ? Precision::tf32 : Precision::full;
}

double Costs::seconds(double missing_bytes) const {
  return moving_seconds(missing_bytes + (system_.wants_factors ? a_bytes_of(system_) : 0)) +
         resident_seconds(best_precision());
}

Index Costs::steps_worth(Precision precision) const {
  const Element next = precision == Precision::full ? system_.x.element : system_.factor_element();
  return std::max(static_cast<Index>(factor_seconds(next, Precision::full) / step_seconds(1)),
                  least_gmres_steps);
}

device::HostWork host_work_of(const System& system) {
  device::HostWork work = sched::host_work_of(factorization_of(system, system.factor_element()));
  const double step = 2 * system.pass_flops() * static_cast<double>(system.x.cols);
  // One thread forms the precise products, far below the BLAS's rate.
  const double weight = system.method == Solve::accurate ? 10 * precise_cost : 2;
  const double at_peak = work.flops / work.efficiency + usual_steps * weight * step;
  work.flops += step;
  work.efficiency = work.flops / at_peak;
  work.streamed_bytes = static_cast<Index>((2.5 + 1.5 * usual_steps) * a_bytes_of(system));
  return work;
}

}  // namespace semblas::refine

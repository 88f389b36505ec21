#include "sched/cost_model.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace semblas::sched {
namespace {

/// The host's time to issue one step with its events, and a GPU's to start and drain one launch.
constexpr double issue_seconds = 15e-6;
constexpr double launch_seconds = 12e-6;
/// A launch fills a GPU once its result has this many elements for each multiprocessor.
constexpr double elements_to_fill = 8192;
constexpr Index least_block_edge = 256;
constexpr Index most_cuts = 16;
/// How finely the sums of the first blocks are cut while their inputs arrive.
constexpr double first_slabs = 8;
/// The host takes a share if it is at least this fast beside the GPUs, and the call this long.
constexpr double least_host_share = 0.08;
constexpr double least_shared_seconds = 2e-3;
constexpr double shared_host_efficiency = 0.8;

/// One call's time on each engine, were nothing else in its way.
struct Stages {
  double rows_in = 0;  ///< Inputs that arrive with each new row of blocks.
  double cols_in = 0;
  double result_in = 0;
  double compute = 0;
  double result_out = 0;
};

/// Blocks are taken in an order that grows a rectangle, so after a share f of each input has
/// arrived a share f^2 of the work can be done. Each round of this loop is one step of that growth.
double overlapped_seconds(const Stages& all, Index row_cuts, Index col_cuts, double slabs) {
  const Index shells = std::max(row_cuts, col_cuts);
  const double block = 1 / static_cast<double>(row_cuts * col_cuts);
  double arrived = 0;
  double computed = 0;
  double returned = 0;
  double area = 0;
  for (Index shell = 1; shell <= shells; ++shell) {
    const auto share = [&](Index cuts) {
      return static_cast<double>(ceil_div(shell * cuts, shells)) / static_cast<double>(cuts);
    };
    const double added = share(row_cuts) * share(col_cuts) - area;
    area += added;
    const double inputs = all.rows_in * share(row_cuts) + all.cols_in * share(col_cuts);
    const double before = std::exchange(arrived, inputs + all.result_in * area);
    const double for_first_block =
        all.result_in * block +
        (arrived - before - all.result_in * added) / (shell == 1 ? slabs : 2);
    // The last strip to arrive serves half of the shell's blocks.
    const double after_arrival = all.result_in > 0 || shell == 1
                                     ? block / slabs
                                     : std::max(added / 2 - block, 0.) + block / 2;
    computed = std::max(std::max(computed, before + for_first_block) + all.compute * added,
                        arrived + all.compute * after_arrival);
    const double first_done = computed - all.compute * (added - block);
    returned = std::max(std::max(returned, first_done) + all.result_out * added,
                        computed + all.result_out * block);
  }
  return returned;
}

/// How many ways the GPUs cut the rows: so that their shares are about square.
int grid_rows(const Job& job, int gpus) {
  if (job.cuts != Cuts::any) return job.cuts == Cuts::between_rows ? gpus : 1;
  const auto perimeter = [&](int p) {
    return job.result.view.rows / p + job.result.view.cols / (gpus / p);
  };
  int best = 1;
  for (int p = 2; p <= gpus; ++p) {
    if (gpus % p == 0 && perimeter(p) < perimeter(best)) best = p;
  }
  return best;
}

double transfers_for(double bytes, double parts) {
  return bytes > 0 ? std::max(bytes / static_cast<double>(device::max_transfer_bytes), parts) : 0;
}

}  // namespace

Machine Machine::of(device::Driver& driver) {
  Machine machine{driver.cores().rates()};
  const int count = driver.gpu_count();
  for (int gpu = 0; gpu < count; ++gpu) machine.gpus.push_back(driver.gpu(gpu).info());
  machine.has_peer_access = count > 1 && driver.gpu(0).has_peer_access(driver.gpu(1));
  return machine;
}

double CostModel::gpu_flops(int gpu, Element element) const {
  const device::GpuInfo& info = machine_.gpus[gpu];
  return (is_single(element) ? info.rates.single_flops : info.rates.double_flops) / info.sharers;
}

double CostModel::staging_seconds(const device::HostWork& work) const {
  const Index bytes =
      work.copied_bytes + work.hashed_bytes + (work.scanned_bytes + work.protected_bytes) / 8;
  return machine_.host.seconds(work, ceil_div(bytes, Index{256} << 10));
}

bool CostModel::is_memory_bound(const device::HostWork& work) const {
  return machine_.host.seconds({.streamed_bytes = work.streamed_bytes}, 1) >=
         machine_.host.seconds(work, 1);
}

double CostModel::host_seconds(const device::HostWork& work) const {
  return host_[is_memory_bound(work) ? 1 : 0].apply(machine_.host.seconds(work, 1));
}

Plan CostModel::plan_on(const Job& job, const Situation& situation, int gpu_count) const {
  Plan best{{situation.gpus.begin(), situation.gpus.begin() + gpu_count}};
  std::sort(best.gpus.begin(), best.gpus.end());
  const Element element = job.result.view.element;
  double flops = 0;
  double link = 0;
  for (const int gpu : best.gpus) {
    flops += gpu_flops(gpu, element) * job.device_efficiency;
    link += machine_.gpus[gpu].rates.link / machine_.gpus[gpu].sharers;
  }
  const device::GpuInfo& first = machine_.gpus[best.gpus.front()];
  const int p = grid_rows(job, gpu_count);
  const int q = gpu_count / p;

  // An input that follows the rows is needed by the q GPUs of a row of the grid, and so on.
  std::array<double, 2> sent{};
  std::array<double, 2> passed{};
  for (std::size_t i = 0; i < job.inputs.size(); ++i) {
    const Input& input = job.inputs[i];
    const double missing = situation.missing_bytes[i];
    const double present = static_cast<double>(input.operand.bytes()) - missing;
    const double to_spread = missing + (situation.gpus_with_data < gpu_count ? present : 0);
    const std::size_t axis = input.follows == Follows::columns ? 1 : 0;
    const int copies = input.follows == Follows::both ? std::min(p + q - 1, gpu_count)
                       : axis == 0                    ? q
                                                      : p;
    if (machine_.has_peer_access || gpu_count == 1) {
      sent[axis] += missing;
      passed[axis] += (to_spread * copies - missing) / gpu_count;
    } else {
      sent[axis] += to_spread * copies;
    }
  }
  const double result_in = situation.missing_bytes.back();
  const auto result_out = static_cast<double>(job.result.bytes());
  const auto staging = [&](double bytes) {
    const auto whole = static_cast<Index>(bytes);
    return whole == 0 ? 0 : staging_seconds({.copied_bytes = whole, .hashed_bytes = whole});
  };
  // A short transfer is staged and then sent; a long one does both at once.
  const auto moving = [&](double bytes) {
    const double both = std::min(bytes / link, staging(bytes));
    return std::max(bytes / link, staging(bytes)) + both / std::max(transfers_for(bytes, 1), 1.);
  };
  const auto arriving = [&](std::size_t axis) {
    return std::max(moving(sent[axis]), gpu_count > 1 ? passed[axis] / first.rates.peer : 0);
  };
  Stages stages{arriving(0), arriving(1), moving(result_in), 0, moving(result_out)};
  const double all_staging = staging(sent[0] + sent[1] + result_in) + staging(result_out);

  const Index share_rows = ceil_div(job.result.view.rows, p);
  const Index share_cols = ceil_div(job.result.view.cols, q);
  const auto depth = static_cast<double>(job.depth);
  const double slabs = sent[0] + sent[1] > 0 ? std::clamp(depth / 512, 1., first_slabs) : 1;
  const auto most = [&](Index edge, Cuts forbids) {
    return job.cuts == forbids ? 1 : std::clamp<Index>(edge / least_block_edge, 1, most_cuts);
  };
  best.seconds = std::numeric_limits<double>::max();
  for (Index row_cuts = 1; row_cuts <= most(share_rows, Cuts::between_columns); row_cuts *= 2) {
    for (Index col_cuts = 1; col_cuts <= most(share_cols, Cuts::between_rows); col_cuts *= 2) {
      const auto m = static_cast<double>(ceil_div(share_rows, row_cuts));
      const auto n = static_cast<double>(ceil_div(share_cols, col_cuts));
      const auto blocks = static_cast<double>(row_cuts * col_cuts);
      // Long sums are split between multiprocessors when the result is too small to fill them.
      const double parallel = m * n * std::clamp(depth / 1024, 1., 16.);
      const double filled =
          std::min(std::sqrt(parallel / (first.multiprocessors * elements_to_fill)), 1.);
      const double streamed =
          blocks * ((m + n) * depth + 2 * m * n) * static_cast<double>(bytes_of(element));
      stages.compute = std::max(job.work.flops / (flops * filled), streamed / first.rates.memory) +
                       (blocks + slabs - 1) * launch_seconds;

      const double cuts = gpu_count * blocks;
      const double steps =
          cuts + gpu_count * (slabs - 1) + transfers_for(result_out, cuts) +
          transfers_for(result_in, cuts) +
          transfers_for(sent[0] + passed[0], static_cast<double>(gpu_count) *
                                                 (static_cast<double>(row_cuts) + slabs - 1)) +
          transfers_for(sent[1] + passed[1], static_cast<double>(gpu_count) *
                                                 (static_cast<double>(col_cuts) + slabs - 1));
      const double on_gpus =
          overlapped_seconds(stages, row_cuts, col_cuts, slabs) + 4 * issue_seconds;
      const double on_host = all_staging + steps * (issue_seconds + machine_.host.fork_seconds / 2);
      // Where the two are close, each sometimes waits for the other.
      const double seconds =
          situation.check_seconds + std::pow(std::pow(on_gpus, 6) + std::pow(on_host, 6), 1. / 6);
      if (seconds >= best.seconds) continue;
      best.seconds = seconds;
      best.row_cuts = row_cuts;
      best.col_cuts = col_cuts;
    }
  }

  const double alone = host_seconds(job.work) / shared_host_efficiency;
  const double compute = job.work.flops / flops;
  const double share = compute / (compute + alone);
  // Only where the GPUs' arithmetic is what takes the time, and the host is not busy feeding them.
  if (situation.may_use_host && share > least_host_share && compute > least_shared_seconds &&
      compute > 0.7 * best.seconds && compute > 4 * all_staging) {
    best.host_share = share;
    best.seconds -= share * compute;
  }
  return best;
}

Plan CostModel::plan(const Job& job, const Situation& situation) const {
  const auto all = static_cast<int>(situation.gpus.size());
  Plan best = plan_on(job, situation, situation.must_use_all_gpus ? all : 1);
  for (int count = 2; !situation.must_use_all_gpus && count < 2 * all; count *= 2) {
    Plan other = plan_on(job, situation, std::min(count, all));
    if (other.seconds < best.seconds) best = std::move(other);
  }
  return best;
}

double CostModel::expected_seconds(const Plan& plan) const { return gpus_.apply(plan.seconds); }

void CostModel::learn_from_host(const device::HostWork& work, double seconds) {
  // What makes the host library faster or slower than thought, such as its threads, does so at any
  // size.
  host_[is_memory_bound(work) ? 1 : 0].learn(machine_.host.seconds(work, 1), seconds, true);
}

void CostModel::learn_from_gpus(const Plan& plan, double seconds) {
  gpus_.learn(plan.seconds, seconds, false);
}

void CostModel::pass_over(const Plan& plan) { gpus_.fade(plan.seconds); }

std::size_t CostModel::Corrections::range_of(double predicted) {
  return std::clamp(std::ilogb(std::max(predicted, 1e-6) * 1e6) / 2, 0, 15);
}

double CostModel::Corrections::apply(double predicted) const {
  return predicted * std::exp(logs_[range_of(predicted)]);
}

void CostModel::Corrections::learn(double predicted, double seconds, bool generalizes) {
  if (predicted <= 0 || seconds <= 0) return;
  const std::size_t own = range_of(predicted);
  // One call may have met a page fault or lost its core, so none moves the estimate far.
  logs_[own] += std::clamp(std::log(seconds / predicted) - logs_[own], -1., 1.) / 3;
  is_known_[own] = true;
  for (std::size_t longer = own + 1; generalizes && longer < logs_.size() && !is_known_[longer];
       ++longer) {
    logs_[longer] = logs_[own];
  }
}

void CostModel::Corrections::fade(double predicted) {
  double& own = logs_[range_of(predicted)];
  if (own > 0) own *= 0.999;
}

}  // namespace semblas::sched

#include "sched/launcher.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

#include "cache/libc_calls.hpp"
#include "core/warning.hpp"
#include "device/blocked_signals.hpp"
#include "device/local_rank.hpp"
#include "device/module.hpp"
#include "device/program_cuda.hpp"
#include "device/real_cores.hpp"
#include "sched/last_thread.hpp"
#include "sched/program_state.hpp"

namespace semblas::sched {
namespace {

/// About what starting CUDA takes, and how much calls must have stood to gain before it is begun.
constexpr double start_seconds = 1;
constexpr double gain_to_start_seconds = 0.25;
/// How long to wait for another thread's start. A child has no use for it, so a fork risks little.
constexpr std::chrono::seconds longest_wait{60};
constexpr std::chrono::seconds longest_fork_wait{3};

enum class Stage : std::uint8_t { idle, starting, running, no_gpu };

// Constant-initialized and never destroyed: calls come before constructors and after destructors.
std::atomic<Stage> stage = Stage::idle;
std::atomic<pid_t> owner = 0;  // The process that began the start.
std::atomic<bool> is_exiting = false;
std::atomic<double> lost_seconds = 0;
Runtime* runtime = nullptr;

/// What a call would take on an ordinary GPU, with most of its inputs there already.
double guessed_gpu_seconds(const CostModel& model, const Call& call) {
  Situation situation{.gpus = {0}};
  for (const Operand& operand : call.operands()) {
    const double share = !operand.reads() ? 0 : operand.writes() ? 0.5 : 0.1;
    situation.missing_bytes.push_back(share * static_cast<double>(operand.bytes()));
    situation.hashed_bytes.push_back(0);
  }
  return call.plan(model, situation).seconds;
}

/// Made once, since counting the cores reads a file for each. No lock, which a fork could strand.
const CostModel& ordinary_machine() {
  static constinit std::atomic<const CostModel*> known = nullptr;
  if (const CostModel* model = known) return *model;
  const device::GpuRates rates{
      .double_flops = 15e12, .single_flops = 20e12, .memory = 1500e9, .link = 25e9};
  auto fresh = std::make_unique<const CostModel>(
      Machine{device::estimate_host_rates(settings()), {{.multiprocessors = 100, .rates = rates}}});
  const CostModel* first = nullptr;
  return known.compare_exchange_strong(first, fresh.get()) ? *fresh.release() : *first;
}

/// Not for ever: the start needs the loader's lock, which this thread holds in a library's
/// constructor, and before glibc 2.36 the lock of the fork handlers.
void wait_while_starting(std::chrono::seconds longest) {
  const auto end = std::chrono::steady_clock::now() + longest;
  while (stage == Stage::starting && owner == getpid() && std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// Neither a fork nor the exit handlers that CUDA registers should meet a start that is under way.
void wait_unless_inside(std::chrono::seconds longest) {
  if (ProgramState::is_inside) return;
  const ProgramState program_state;
  wait_while_starting(longest);
}

void wait_to_fork() { wait_unless_inside(longest_fork_wait); }
void wait_to_exit() { wait_unless_inside(longest_wait); }

/// Runs before CUDA's own exit handlers, having been registered after them.
void shut_down() {
  is_exiting = true;
  if (owner != getpid() || ProgramState::is_inside) return;
  const ProgramState program_state;
  device::Lock lock(runtime->mutex);
  runtime->is_exiting = true;
  while (runtime->running_calls > 0) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
  if (runtime->delivery) runtime->delivery->finish(lock);
  runtime->timeline.close();
}

Stage start_runtime(const host::Library& host) noexcept {
  try {
    Settings chosen = settings();
    if (device::program_may_use_hmm()) {
      if (chosen.tracking == Tracking::automatic) chosen.tracking = Tracking::hash;
      chosen.writeback = Writeback::eager;
    }
    device::Opened opened = device::open_driver(settings(), host);
    statistics().set(&Setup::simulated, opened.simulated);
    statistics().set(&Setup::no_gpu, opened.no_gpu);
    // Having no GPU is no news to the user, but having one that fails is: unless ranks crowd it.
    if (opened.no_gpu.starts_with(device::gpu_failed) &&
        device::LocalRank::read(environ).count == 1) {
      throw std::runtime_error(opened.no_gpu);
    }
    if (!opened.driver) return Stage::no_gpu;
    exit_with_last_thread();
    const bool is_wrapped = cache::libc_calls_reach_us();
    if (chosen.tracking == Tracking::automatic && !is_wrapped) chosen.tracking = Tracking::hash;
    runtime = new Runtime(std::move(chosen), std::move(opened.driver), statistics());
    runtime->delivery = Delivery::open(*runtime, is_wrapped);
  } catch (const std::exception& error) {
    statistics().set(&Setup::no_gpu, error.what());
    warn(std::string(error.what()) + "; the CPU takes all calls");
    return Stage::no_gpu;
  }
  return std::atexit(shut_down) == 0 ? Stage::running : Stage::no_gpu;
}

/// Whether this thread's objects have been destroyed, and so those that cuBLAS keeps for it. exit()
/// does that before it runs any handler or static destructor.
bool has_thread_ended() {
  static thread_local bool has_ended = false;
  struct Witness {
    ~Witness() { has_ended = true; }
  };
  static thread_local const Witness witness;
  return has_ended;
}

/// Says whether this thread is the one to start the runtime.
bool claim_start() {
  if (pid_t nobody = 0; !owner.compare_exchange_strong(nobody, getpid())) return false;
  stage = Stage::starting;
  pthread_atfork(wait_to_fork, nullptr, [] { owner = -1; });
  return true;
}

void start_in_background(const host::Library& host) {
  if (!claim_start()) return;
  // exit() destroys its thread's objects before it runs any handler, and this thread usually exits.
  struct WaitAtExit {
    ~WaitAtExit() { wait_to_exit(); }
  };
  static thread_local const WaitAtExit wait_at_exit;
  std::atexit(wait_to_exit);
  try {
    const device::BlockedSignals blocked;
    std::thread([&host] {
      const ProgramState program_state;
      const Stage reached = start_runtime(host);
      if (reached == Stage::running) runtime->warm_up();
      stage = reached;
    }).detach();
  } catch (const std::system_error&) {
    stage = start_runtime(host);
  }
}

void start_if_due(const Call& call, const Caller& caller) {
  const ProgramState program_state;
  const Settings& chosen = settings();
  if (chosen.start == Start::eager || chosen.offload != Offload::automatic || chosen.reproducible) {
    if (claim_start()) stage = start_runtime(caller.host);
    while (stage == Stage::idle && owner == getpid()) std::this_thread::yield();
    return wait_while_starting(longest_wait);
  }
  // No host does so little in a time that could repay the start.
  if (stage != Stage::idle || call.host_work().flops < 1e9) return;
  const CostModel& model = ordinary_machine();
  const double gain_seconds =
      model.host_seconds(call.host_work()) - guessed_gpu_seconds(model, call);
  if (gain_seconds > start_seconds) {
    if (claim_start()) stage = start_runtime(caller.host);
  } else if (lost_seconds + gain_seconds > gain_to_start_seconds) {
    start_in_background(caller.host);
  }
}

}  // namespace

Launch launch_for(const Call& call, const Caller& caller, bool wants_gpus) {
  if (is_exiting) return {nullptr, HostReason::exiting};
  // A simulated machine also times the calls that may not leave its host.
  const bool wants_clock =
      settings().offload == Offload::never && !settings().simulate.empty() && settings().gpus != 0;
  if (stage < Stage::running && (wants_gpus || wants_clock)) start_if_due(call, caller);
  const Stage reached = stage;
  if (reached == Stage::no_gpu) return {nullptr, HostReason::no_gpu};
  // CUDA does not survive a fork, and our locks and threads are the parent's.
  if (owner != 0 && owner != getpid()) return {nullptr, HostReason::forked};
  if (reached == Stage::running && has_thread_ended()) return {nullptr, HostReason::exiting};
  return {reached == Stage::running ? runtime : nullptr};
}

void note_host_call(const Call& call, const Caller& caller, double seconds) {
  // Below this, a GPU's latency leaves little to gain.
  if (stage != Stage::idle || seconds < 200e-6) return;
  const double gain_seconds = seconds - guessed_gpu_seconds(ordinary_machine(), call);
  if (gain_seconds > 0 && (lost_seconds += gain_seconds) > gain_to_start_seconds) {
    start_in_background(caller.host);
  }
}

}  // namespace semblas::sched

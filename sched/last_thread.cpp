#include "sched/last_thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>

#include "device/blocked_signals.hpp"
#include "device/system_file.hpp"

namespace semblas::sched {
namespace {

constinit std::atomic<pid_t> process_with_threads = 0;
constinit std::atomic<pid_t> process_without_main = 0;
constinit std::atomic<bool> is_watched = false;

/// Threads inherit the program's name, which may look like one of these.
bool is_helper(const std::string& name, const std::string& program) {
  const bool is_ours = name == "semblas-copy" || name == "semblas-jobs" || name == "semblas-lazy" ||
                       name == "semblas-faults" || name == "semblas-exit";
  return name != program && (is_ours || name == "cuda-EvtHandlr" || name.starts_with("cuda000"));
}

bool only_helpers_are_left() {
  const std::string program = device::first_line("/proc/self/comm");
  const std::vector<int> threads = device::numbers_in_folder("/proc/self/task");
  const auto helpers = std::count_if(threads.begin(), threads.end(), [&](int thread) {
    const std::string path = "/proc/self/task/" + std::to_string(thread) + "/comm";
    return is_helper(device::first_line(path), program);
  });
  // A listing may miss a thread that is born meanwhile; the count cannot. It has the dead main.
  const std::string status = device::whole_file("/proc/self/status");
  return status.find("\nState:\tZ") != std::string::npos &&
         status.find("\nThreads:\t" + std::to_string(helpers + 1) + "\n") != std::string::npos;
}

void watch() noexcept try {
  pthread_setname_np(pthread_self(), "semblas-exit");
  while (!only_helpers_are_left()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::exit(0);  // As the C library would have.
} catch (const std::bad_alloc&) {
  return;
}

void watch_if_due() noexcept try {
  const pid_t process = getpid();
  if (process_with_threads != process || process_without_main != process) return;
  if (is_watched.exchange(true)) return;
  const device::BlockedSignals inherited;
  std::thread(watch).detach();
} catch (const std::exception&) {
  return;
}

/// A key's destructor runs when its thread calls pthread_exit, but not at exit().
[[gnu::constructor]] void notice_main_leaving() {
  const auto leaving = [](void* /*value*/) {
    process_without_main = getpid();
    watch_if_due();
  };
  pthread_key_t key{};
  if (pthread_key_create(&key, leaving) == 0) pthread_setspecific(key, &is_watched);
}

}  // namespace

void exit_with_last_thread() noexcept {
  process_with_threads = getpid();
  watch_if_due();
}

}  // namespace semblas::sched

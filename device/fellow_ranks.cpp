#include "device/fellow_ranks.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <string_view>

#include "device/system_file.hpp"

namespace semblas::device {
namespace {

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    parts.emplace_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(parts.back().size() + 1, text.size()));
  }
  return parts;
}

long number_in(const std::string& text) { return std::strtol(text.c_str(), nullptr, 10); }

std::string folder_of(pid_t process) { return "/proc/" + std::to_string(process); }

struct Process {
  pid_t parent = 0;
  std::string name;
};

std::map<pid_t, Process> processes_of_this_user() {
  std::map<pid_t, Process> processes;
  for (const pid_t id : numbers_in_folder("/proc")) {
    struct stat status {};
    if (stat(folder_of(id).c_str(), &status) != 0 || status.st_uid != geteuid()) continue;
    const std::string line = whole_file(folder_of(id) + "/stat");  // "12 (any name) S 11 ..."
    const std::size_t begin = line.find('(');
    const std::size_t end = line.rfind(')');
    if (end == std::string::npos || end + 4 >= line.size()) continue;
    processes[id] = {static_cast<pid_t>(number_in(line.substr(end + 4))),
                     line.substr(begin, end - begin)};
  }
  return processes;
}

/// What the launcher told a process.
struct Orders {
  LocalRank rank;
  std::string visible_gpus;
};

Orders orders_of(pid_t process) {
  constexpr std::string_view visible = "CUDA_VISIBLE_DEVICES=";
  const std::vector<std::string> entries = split(whole_file(folder_of(process) + "/environ"), '\0');
  Orders orders;
  std::vector<const char*> environment;
  for (const std::string& entry : entries) {
    environment.push_back(entry.c_str());
    if (entry.starts_with(visible)) orders.visible_gpus = entry.substr(visible.size());
  }
  environment.push_back(nullptr);
  orders.rank = LocalRank::read(environment.data());
  return orders;
}

/// The first ancestor that is not this rank, as a wrapper script is.
pid_t find_launcher(const std::map<pid_t, Process>& processes, const LocalRank& own) {
  pid_t ancestor = getpid();
  for (std::size_t steps = 0; steps < processes.size() && processes.contains(ancestor); ++steps) {
    const LocalRank rank = orders_of(ancestor).rank;
    if (rank.rank != own.rank || rank.count != own.count) break;
    ancestor = processes.at(ancestor).parent;
  }
  return ancestor;
}

/// The ranks that see our GPUs. That is all, unless each sees either the same ones or only others.
std::vector<int> ranks_beside(const Fellows& fellows, std::size_t visible) {
  const std::string& own_list = fellows.all[fellows.own.rank].visible_gpus;
  const std::vector<std::string> own = split(own_list, ',');
  const bool is_divided =
      own.size() == visible && std::ranges::all_of(fellows.all, [&](const Fellow& other) {
        const std::vector<std::string> gpus = split(other.visible_gpus, ',');
        return gpus == own ||
               (!gpus.empty() && std::ranges::find_first_of(gpus, own) == gpus.end());
      });
  std::vector<int> ranks;
  for (int rank = 0; rank < fellows.own.count; ++rank) {
    if (!is_divided || fellows.all[rank].visible_gpus == own_list) ranks.push_back(rank);
  }
  return ranks;
}

/// The kernel's table of distances between NUMA nodes.
class Distances {
 public:
  explicit Distances(const std::string& folder) {
    const CpuSet online = CpuSet::parse(first_line(folder + "/online"));
    for (int id = 0; id < CPU_SETSIZE; ++id) {
      if (!online.contains(id)) continue;
      const std::string node = folder + "/node" + std::to_string(id);
      nodes_.push_back({id, CpuSet::parse(first_line(node + "/cpulist")),
                        split(first_line(node + "/distance"), ' ')});
    }
  }

  /// The mean over `cpus`, or 0 if the node is unknown.
  int between(const CpuSet& cpus, int node) const {
    const auto to =
        static_cast<std::size_t>(std::ranges::find(nodes_, node, &Node::id) - nodes_.begin());
    long sum = 0;
    for (const Node& from : nodes_) {
      if (to < from.distances.size()) {
        sum += (cpus & from.cpus).count() * number_in(from.distances[to]);
      }
    }
    return static_cast<int>(sum / std::max(cpus.count(), 1));
  }

 private:
  struct Node {
    int id;
    CpuSet cpus;
    std::vector<std::string> distances;  ///< To each node, in order.
  };
  std::vector<Node> nodes_;
};

/// The CPUs that a container may keep busy, rounded up, or 0 if there is no limit.
long cpu_quota(const std::string& cgroup) {
  std::vector<std::string> words = split(first_line(cgroup + "/cpu.max"), ' ');
  if (words.size() != 2) {  // Version 1 of control groups.
    words = {first_line(cgroup + "/cpu/cpu.cfs_quota_us"),
             first_line(cgroup + "/cpu/cpu.cfs_period_us")};
  }
  const long quota = number_in(words[0]);
  const long period = number_in(words[1]);
  return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

}  // namespace

Fellows Fellows::find() {
  const LocalRank own = LocalRank::read(environ);
  if (own.count == 1) return {own};
  const std::map<pid_t, Process> processes = processes_of_this_user();
  const pid_t launcher = find_launcher(processes, own);
  if (launcher == getpid()) return {own};

  // Breadth first, so that a rank is found before any child that it has forked.
  std::map<int, Fellow> found;
  std::vector<pid_t> family{launcher};
  for (std::size_t next = 0; next < std::min(family.size(), processes.size() + 1); ++next) {
    for (const auto& [id, process] : processes) {
      if (process.parent != family[next]) continue;
      family.push_back(id);
      if (process.name != processes.at(getpid()).name) continue;
      const Orders orders = orders_of(id);
      if (orders.rank.count != own.count) continue;
      found.insert({orders.rank.rank, {CpuSet::of_process(id), orders.visible_gpus}});
    }
  }
  Fellows fellows{own};
  if (std::ssize(found) != own.count) return fellows;
  for (const auto& [rank, fellow] : found) fellows.all.push_back(fellow);
  return fellows;
}

GpuShare Fellows::share_of(std::span<const int> gpu_nodes, std::optional<int> limit,
                           const std::string& node_folder) const {
  const auto visible = static_cast<int>(gpu_nodes.size());
  if (all.empty()) return own.share_of(visible, limit);
  const std::vector<int> ranks = ranks_beside(*this, gpu_nodes.size());
  const auto count = static_cast<int>(ranks.size());
  // Under Slurm's control groups, each task calls its own GPU number 0.
  const std::string& list = all[own.rank].visible_gpus;
  const bool may_be_renumbered = list.empty() || number_in(list) == 0;
  if (count == own.count && own.is_slurm_task && own.sees_part(visible) && may_be_renumbered) {
    return own.share_of(visible, limit);
  }

  // The shares are those of the ranks in order. The nearest pairs of a rank and a share are made
  // first, and of equally near ones those that keep the order.
  const auto share = [&](int index) { return LocalRank{index, count}.share_of(visible, limit); };
  const Distances distances(node_folder);
  std::vector<std::array<int, 4>> pairs;
  for (int member = 0; member < count; ++member) {
    std::vector<int> to_gpu;
    for (const int node : gpu_nodes) {
      to_gpu.push_back(distances.between(all[ranks[member]].cpus, node));
    }
    for (int index = 0; index < count; ++index) {
      pairs.push_back(
          {to_gpu[share(index).ordinals.begin], member == index ? 0 : 1, member, index});
    }
  }
  std::ranges::sort(pairs);
  std::vector<int> share_of_member(count, -1);
  std::vector<bool> is_taken(count);
  for (const auto& [distance, is_out_of_order, member, index] : pairs) {
    if (share_of_member[member] >= 0 || is_taken[index]) continue;
    share_of_member[member] = index;
    is_taken[index] = true;
  }
  return share(share_of_member[std::ranges::find(ranks, own.rank) - ranks.begin()]);
}

int Fellows::count_own_cores(const CpuSet& cpus, const std::string& cgroup) const {
  long sharers = std::ranges::count_if(
      all, [&](const Fellow& other) { return (other.cpus & cpus).count() > 0; });
  if (all.empty()) {  // Ranks that cannot be seen are taken to be spread evenly over the machine.
    const long machine = std::max<long>({sysconf(_SC_NPROCESSORS_ONLN), cpus.count(), 1});
    sharers = long{own.count} * cpus.count() / machine;
  }
  long cores = cpus.count_cores() / std::max(sharers, 1L);
  if (const long quota = cpu_quota(cgroup)) {
    cores = std::min(cores, quota / std::max(std::ssize(all), 1L));
  }
  return static_cast<int>(std::max(cores, 1L));
}

}  // namespace semblas::device

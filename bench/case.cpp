#include "bench/case.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <vector>

namespace semblas::bench {
namespace {

struct Row {
  std::string name;
  double value;
};

/// The rows of one target on one kind of machine.
struct Section {
  std::string kind;
  Target target;
  std::vector<Row> rows;

  bool is_better(double a, double b) const {
    return target.sense == Target::at_least ? a > b : a < b;
  }
  bool meets(const Row& row) const {
    return row.value == target.limit || is_better(row.value, target.limit);
  }
};

std::vector<Section> sections;
std::vector<std::string> failures;
int cases_run = 0;

void run_case(benchmark::State& state, const std::string& name,
              const std::function<double(Case&)>& body) {
  for ([[maybe_unused]] auto iteration : state) {
    ++cases_run;
    try {
      Case run(state, name);
      state.SetIterationTime(body(run));
    } catch (const std::runtime_error& error) {
      failures.push_back(name + ": " + error.what());
      state.SkipWithError(error.what());
      break;
    }
  }
}

/// A long section shows only its misses, or else its worst row.
void print(const Section& section) {
  const auto& rows = section.rows;
  const auto met =
      std::count_if(rows.begin(), rows.end(), [&](auto& row) { return section.meets(row); });
  std::printf("\n%s (%s): at %s %g. Met by %td of %zu.\n", section.target.figure,
              section.kind.c_str(), section.target.sense == Target::at_least ? "least" : "most",
              section.target.limit, met, rows.size());
  const auto worst = std::max_element(rows.begin(), rows.end(), [&](auto& a, auto& b) {
    return section.is_better(a.value, b.value);
  });
  for (const Row& row : rows) {
    const char* note = !section.meets(row) ? "  MISSED" : rows.size() > 16 ? "  the worst" : "";
    if (rows.size() > 16 && section.meets(row) && &row != &*worst) continue;
    std::printf("  %-60s %9.3f%s\n", row.name.c_str(), row.value, note);
  }
}

}  // namespace

Outcome Case::measure(const std::string& label, const Contender& contender,
                      const Workload& workload) {
  try {
    const Outcome outcome = bench::measure(contender, workload);
    show(label + "_ms", 1e3 * outcome.median.seconds);
    return outcome;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(label + ": " + error.what());
  }
}

void Case::show(const std::string& counter, double value) { state_.counters[counter] = value; }

void Case::remark(const std::string& text) {
  remarks_ += (remarks_.empty() ? "" : "; ") + text;
  state_.SetLabel(remarks_);
}

void Case::judge(const Target& target, double value) {
  const std::string kind = name_.substr(0, name_.find('/'));
  if (kind == "rehearsed") return;
  auto section = std::find_if(sections.begin(), sections.end(), [&](const Section& other) {
    return other.kind == kind && std::string_view(other.target.figure) == target.figure;
  });
  if (section == sections.end()) section = sections.insert(section, {kind, target});
  section->rows.push_back({name_, value});
}

void add_case(const std::string& name, const std::function<double(Case&)>& body) {
  benchmark::RegisterBenchmark(name.c_str(), run_case, name, body)
      ->Iterations(1)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

bool print_closing_table() {
  if (cases_run == 0) return true;  // They were only listed.
  for (const Section& section : sections) print(section);
  std::printf("\n");
  for (const std::string& failure : failures) std::printf("FAILED %s\n", failure.c_str());
  std::printf("%td passed, %zu failed\n", cases_run - std::ssize(failures), failures.size());
  return failures.empty();
}

}  // namespace semblas::bench

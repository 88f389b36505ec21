// semblas-solvers: compares the methods of `semblas solve` with each other and with other
// libraries.
#include <cstdio>
#include <fstream>

#include "bench/solvers/studies.hpp"

namespace semblas::mp {
namespace {

constexpr const char* usage =
    "usage: semblas-solvers [--cpu-time] methods [PLOT.svg]\n"
    "       semblas-solvers [--cpu-time] peers N [BITS...]\n";

int run_methods(std::span<const std::string> words, Clock clock) {
  std::ofstream file(words.empty() ? "/dev/null" : words[0]);
  if (file) file << plot(compare_methods(clock)) << std::flush;
  if (!file) throw std::runtime_error("cannot write " + words[0]);
  return 0;
}

int run_peers(std::span<const std::string> words, Clock clock) {
  std::vector<Index> numbers;
  for (const std::string& word : words) {
    char* end = nullptr;
    numbers.push_back(std::strtol(word.c_str(), &end, 10));
    if (*end != '\0' || numbers.back() < 2)
      throw std::runtime_error(word + " is not a whole number above 1");
  }
  if (numbers.size() == 1) numbers.insert(numbers.end(), {256, 1024});
  std::puts(
      "| n | bits | semblas, s | predicted, s | MPFR, s | ratio | Arb, s | ratio | Arb's correct "
      "bits |\n"
      "|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
  for (const Index bits : std::span(numbers).subspan(1)) {
    if (!compare_peers(numbers[0], bits, clock)) throw std::runtime_error("the answers disagree");
  }
  return 0;
}

}  // namespace
}  // namespace semblas::mp

int main(int count, char** arguments) try {
  using namespace semblas::mp;
  std::vector<std::string> words(arguments + 1, arguments + count);
  const Clock clock{std::erase(words, "--cpu-time") > 0 ? CLOCK_PROCESS_CPUTIME_ID
                                                        : CLOCK_MONOTONIC};
  const std::string study = words.empty() ? "" : words[0];
  if (study == "methods" && words.size() <= 2)
    return run_methods(std::span(words).subspan(1), clock);
  if (study == "peers" && words.size() >= 2) return run_peers(std::span(words).subspan(1), clock);
  (void)std::fputs(usage, stderr);
  return 2;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "semblas-solvers: %s\n", error.what());
  return 1;
}

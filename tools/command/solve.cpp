// `semblas solve`: checks the options, and hands over to the program that is linked to MPFR.
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "refine/multiprecision/limits.hpp"
#include "refine/multiprecision/method.hpp"
#include "tools/command/launch.hpp"

namespace semblas::command {
namespace {

struct Solve {
  std::string a;
  std::string b;
  std::string output = "-";
  std::string bits = "53";
  std::string method = "cascade";
};

std::string methods(const char* separator) {
  std::string all;
  for (const std::string_view name : mp::method_names)
    all.append(all.empty() ? "" : separator).append(name);
  return all;
}

int run(Solve solve) {
  for (char& c : solve.method) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (std::find(mp::method_names.begin(), mp::method_names.end(), solve.method) ==
      mp::method_names.end()) {
    throw Failure(status::bad_input,
                  "--method " + solve.method + " is not one of: " + methods(", "));
  }
  char* end = nullptr;
  const long bits = std::strtol(solve.bits.c_str(), &end, 10);
  if (*end != '\0' || bits < 1 || bits > mp::limits::target_bits) {
    throw Failure(status::bad_input, "--bits " + solve.bits +
                                         " is not a whole number from 1 to the limit of " +
                                         std::to_string(mp::limits::target_bits));
  }
  const std::string program = library_folder() + "/semblas/semblas-solve";
  if (access(program.c_str(), X_OK) != 0) {
    throw Failure(status::failed,
                  "this semblas was built without MPFR and MPC: " + program + " is missing");
  }
  become({program, solve.a, solve.b, solve.output, solve.bits, solve.method});
}

}  // namespace

Command solve_command() {
  const auto solve = std::make_shared<Solve>();
  return {
      .name = "solve",
      .summary = "Solve A X = B to any number of certified bits",
      .details =
          "A and B are Matrix Market files, and a decimal in them means exactly what is written.\n"
          "In each column of X, max|x - exact| <= 2^-N max|exact| is proven.\n"
          "The exit status is 3 if A is singular or nothing can be proven within the limits.",
      .options = {{"A", "FILE", "The square matrix", &solve->a, true},
                  {"B", "FILE", "The right-hand sides, one a column", &solve->b, true},
                  {"--bits", "N", "Correct bits to prove (53)", &solve->bits},
                  {"--method", methods("|"), "How to refine (cascade)", &solve->method},
                  {"--output", "FILE", "Where X goes (standard output)", &solve->output}},
      .run = [solve] { return run(*solve); }};
}

}  // namespace semblas::command

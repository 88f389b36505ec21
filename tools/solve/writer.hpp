// Writes a solution as a Matrix Market array.
#pragma once

#include <string>

#include "refine/multiprecision/solver.hpp"

namespace semblas::mp {

/// With digits enough that the decimals, as written, meet the target.
std::string matrix_market_text(const Solution& solution);

/// A file that is replaced whole or not at all. A device, a pipe and "-" are written to directly.
class Destination {
 public:
  /// Refuses at once a path that cannot be written.
  explicit Destination(const std::string& path);
  void write(std::string_view text) const;

 private:
  std::string name_;
  std::string path_;  ///< With links followed.
  bool is_stream_ = false;
};

}  // namespace semblas::mp

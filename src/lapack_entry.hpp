// A call of a LAPACK driver, with the rules that all share for workspaces and INFO.
#pragma once

#include <optional>

#include "sched/call.hpp"
#include "src/entry.hpp"

namespace semblas::exports {

/// An array of integers of the caller's width that a routine sets.
class IntegerArray {
 public:
  IntegerArray() = default;
  IntegerArray(std::byte* data, bool is_wide) : data_(data), is_wide_(is_wide) {}

  Index get(Index i = 0) const;
  void set(Index value, Index i = 0) const;

 private:
  std::byte* data_ = nullptr;
  bool is_wide_ = false;
};

class LapackEntry {
 public:
  explicit LapackEntry(Entry& entry) : entry_(entry) {}

  // Each of these reads the next arguments.
  IntegerArray integers() { return {entry_.pointer(), entry_.is_wide()}; }
  /// WORK and its length, which is -1 in a query; then RWORK or IWORK and theirs.
  void workspace(Index least_length);
  void further_workspace(Index least_length);
  void info() { info_ = integers(); }

  struct Driver {
    const sched::Call& call;
    bool is_trivial;
    double volume;
    sched::Operand input;  ///< NaN in this makes some drivers call xerbla.
    /// Stores the results that are not operands, after a success on the GPUs.
    FunctionRef<void()> store_results;
  };
  /// Once all arguments are read. Returns what a decoder does.
  void* serve(const Driver& driver);

 private:
  std::optional<HostReason> reason_to_stay(const Driver& driver) const;
  /// Has the host put the best lengths at the start of the workspaces, and gives the first.
  Index query() const;

  Entry& entry_;
  IntegerArray info_;
  std::byte* work_ = nullptr;
  Index work_length_ = 0;
  bool is_work_short_ = false;
  bool is_query_ = false;
};

}  // namespace semblas::exports

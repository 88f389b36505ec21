#include "src/lapack_entry.hpp"

#include <cmath>
#include <cstring>

#include "blas/check.hpp"
#include "core/keep_errno.hpp"
#include "core/settings.hpp"
#include "sched/offload.hpp"

namespace semblas::exports {
namespace {

template <class T>
T load(const std::byte* array, Index i) {
  T value;
  std::memcpy(&value, array + i * sizeof value, sizeof value);
  return value;
}

}  // namespace

Index IntegerArray::get(Index i) const {
  return is_wide_ ? load<std::int64_t>(data_, i) : load<std::int32_t>(data_, i);
}

void IntegerArray::set(Index value, Index i) const {
  const Index bytes = bytes_of(is_wide_ ? Element::int64 : Element::int32);
  std::memcpy(data_ + i * bytes, &value, bytes);
}

void LapackEntry::workspace(Index least_length) {
  entry_.workspace(1);
  is_query_ = entry_.is_query();
  work_ = entry_.pointer_at(entry_.position() - 1);
  work_length_ = entry_.integer_at(entry_.position());
  is_work_short_ = work_length_ < least_length;
}

void LapackEntry::further_workspace(Index least_length) {
  entry_.pointer();
  const Index length = entry_.integer();
  is_query_ = is_query_ || length == -1;
  entry_.require(is_query_ || length >= least_length);
}

Index LapackEntry::query() const {
  const KeepErrno keep_errno;
  entry_.library().as_own_call([&] { entry_.query_workspace(entry_.target()); });
  return std::llround(is_single(entry_.routine().element) ? load<float>(work_, 0)
                                                          : load<double>(work_, 0));
}

std::optional<HostReason> LapackEntry::reason_to_stay(const Driver& driver) const {
  if (is_query_ || driver.is_trivial) return HostReason::trivial;
  if (settings().offload != Offload::always &&
      driver.volume < static_cast<double>(entry_.routine().min_volume)) {
    return HostReason::too_small;
  }
  const KeepErrno keep_errno;
  if (host::in_own_call() || !entry_.library().can_run()) return HostReason::unsupported;
  return std::nullopt;
}

void* LapackEntry::serve(const Driver& driver) {
  if (!entry_.is_valid()) return entry_.reject();
  if (const auto reason = reason_to_stay(driver)) {
    entry_.count_on_host(*reason, [&] { return is_query_ ? 0 : driver.call.host_work().flops; });
    return entry_.target();
  }
  // Some shapes need less workspace than is documented, but none needs more than its best length.
  if (is_work_short_ && work_length_ < query()) return entry_.reject();

  // xerbla may throw or longjmp, so a call that can reach it is made once our frames are gone. None
  // is made as our own, so that its calls of the BLAS may still be offloaded.
  bool must_jump = false;
  const auto forward = [&] {
    must_jump = !std::isfinite(blas::distance(driver.input.view, driver.input.diagonals));
    if (!must_jump) entry_.pass_to(entry_.target());
  };
  if (sched::offload(driver.call, entry_.caller(forward))) {
    query();
    driver.store_results();
    info_.set(0);
  }
  return must_jump ? entry_.target() : nullptr;
}

}  // namespace semblas::exports

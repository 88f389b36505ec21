// Works out which host routine a call would have reached without semblas, and which it should now.
#pragma once

#include <string_view>

#include "host/loaded_library.hpp"
#include "src/symbol.hpp"

namespace semblas::exports {

inline constexpr AddressRange all_callers{0, INT64_MAX};

struct Destination {
  /// The return addresses for which this holds: modules may each bring a library of their own.
  AddressRange callers = all_callers;
  /// Null only for gemmt, which semblas supplies where the library does not.
  void* target = nullptr;
  /// Takes invalid calls: the caller's own routine, which knows the caller's xerbla, even where
  /// SEMBLAS_HOST_BLAS takes the others. Without a target, it is xerbla itself, or null.
  void* rejecter = nullptr;
  /// Null if the target takes every call: it only shares a routine's name, or is LAPACKE's.
  const host::LoadedLibrary* library = nullptr;
  /// Whether the caller passes 64-bit integers. If the library does not take them, it reads their
  /// lower halves.
  bool is_wide = false;
};

/// Ends the process, with a message, if there is no host routine. One that `writes_integers` is
/// taken only from a library with the caller's.
Destination find_destination(const Spelling& spelling, std::string_view name, const void* caller,
                             bool writes_integers = false);

/// For a stand-in's or Julia's symbol that has no gate. Ends the process likewise.
void* find_ungated(Entrance entrance, std::string_view symbol);

}  // namespace semblas::exports

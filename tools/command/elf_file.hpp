// What an executable or a shared library says about its use of the BLAS.
#pragma once

#include <optional>
#include <string>

namespace semblas::command {

struct ElfFile {
  /// Empty if it cannot be read, or is not ELF. A damaged file shows no symbols.
  static std::optional<ElfFile> read(const std::string& path);

  bool is_native = false;  ///< Of this command's own architecture. If not, nothing else is known.
  std::string interpreter;
  bool needs_libraries = false;
  /// Each is one of the routines that semblas takes, or empty.
  std::string imported;
  std::string defined;
  bool binds_at_run_time = false;  ///< It calls some routine that it defines through the loader.
  bool has_blas_strings = false;   ///< What stripping leaves of a BLAS that was linked in.
};

}  // namespace semblas::command

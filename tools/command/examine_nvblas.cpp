#include <sys/stat.h>

#include <algorithm>

#include "core/json_input.hpp"
#include "core/setting_values.hpp"
#include "tools/command/findings.hpp"
#include "tools/command/launch.hpp"

namespace semblas::command {
namespace {

/// The settings that say what an nvblas.conf does, as far as they are worth keeping.
std::string translated(const std::string& file) {
  constexpr std::string_view disabled = "NVBLAS_GPU_DISABLED_";
  std::string settings;
  std::string skipped;
  for (const std::string& line : split(file, "\r\n")) {
    const Words words = split(line.substr(0, line.find('#')), " \t");
    if (words.empty()) continue;
    if (words[0].starts_with(disabled)) {
      skipped +=
          (skipped.empty() ? " SEMBLAS_SKIP=" : ",") + lower_case(words[0].substr(disabled.size()));
    } else if (words[0] == "NVBLAS_CPU_BLAS_LIB" && words.size() > 1) {
      settings += " SEMBLAS_HOST_BLAS=" + words[1];
    } else if (words[0] == "NVBLAS_GPU_LIST" && words.size() > 1 && !words[1].starts_with("ALL")) {
      settings += " CUDA_VISIBLE_DEVICES=" + words[1];
      for (std::size_t i = 2; i < words.size(); ++i) settings += "," + words[i];
    }
  }
  return settings + skipped;
}

}  // namespace

void examine_nvblas(Findings& findings) {
  for (const std::string& library : preloaded_libraries()) {
    if (library.find("libnvblas") == std::string::npos) continue;
    findings.push_back({"NVBLAS", Level::problem,
                        "LD_PRELOAD holds " + library + ", which competes for the same calls.",
                        "Take it out of LD_PRELOAD."});
  }
  const std::string named = variable("NVBLAS_CONFIG_FILE");
  const std::string path = named.empty() ? "./nvblas.conf" : named;
  struct stat status {};
  const bool is_readable =
      stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size < 1 << 20;
  if (named.empty() && !is_readable) return;
  std::string settings;
  try {
    if (is_readable) settings = translated(read_file(path, 1));
  } catch (const BadFile&) {
    // It is still a leftover.
  }
  findings.push_back({"NVBLAS", Level::note,
                      (named.empty() ? path : "NVBLAS_CONFIG_FILE=" + path) +
                          " is left over from NVBLAS, and semblas does not read it.",
                      "Remove it: nothing needs setting." +
                          (settings.empty() ? "" : " To keep its choices, set" + settings)});
}

}  // namespace semblas::command

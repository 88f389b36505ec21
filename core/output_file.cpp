#include "core/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "core/keep_errno.hpp"
#include "core/setting_values.hpp"
#include "core/warning.hpp"
#include "core/write_all.hpp"

namespace semblas {
namespace {

constexpr int open_flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

pid_t first_process = 0;
std::array<char, PATH_MAX> first_folder;

[[gnu::constructor]] void note_the_start() {
  if (first_process != 0) return;
  const KeepErrno keep_errno;
  first_process = getpid();
  if (getcwd(first_folder.data(), first_folder.size()) == nullptr) first_folder[0] = '\0';
}

std::string mpi_rank() {
  // A launcher's own variable comes first: under Slurm, mpirun's ranks share one SLURM_PROCID.
  for (const char* name :
       {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"}) {
    const char* const value = std::getenv(name);
    if (const auto rank = parse_whole(value != nullptr ? value : "")) return std::to_string(*rank);
  }
  return "0";
}

bool is_stream(const std::string& path) {
  return (path.starts_with("/dev/") && !path.starts_with("/dev/shm/")) ||
         path.starts_with("/proc/");
}

std::size_t extension_start(const std::string& path) {
  const std::size_t last = path.find_last_of("./");
  const bool is_dot = last < path.size() && last > 0 && path[last] == '.' && path[last - 1] != '/';
  return is_dot ? last : path.size();
}

}  // namespace

std::string expand_path(std::string_view pattern) {
  note_the_start();
  const std::string process = std::to_string(getpid());
  std::string path;
  if (!pattern.starts_with('/') && first_folder[0] != '\0') {
    path.append(first_folder.data()).append("/");
  }
  bool names_process = false;
  while (!pattern.empty()) {
    const std::string_view next = pattern.substr(0, 2);
    names_process = names_process || next == "%p";
    if (next == "%p" || next == "%r") {
      path += next == "%p" ? process : mpi_rank();
    } else {
      path += next.front();
    }
    pattern.remove_prefix(next == "%p" || next == "%r" || next == "%%" ? 2 : 1);
  }
  if (!names_process && getpid() != first_process && !is_stream(path)) {
    path.insert(extension_start(path), "." + process);
  }
  return path;
}

OutputFile::OutputFile(std::string_view variable, std::string_view path_pattern)
    : variable_(variable), path_(expand_path(path_pattern)) {}

void OutputFile::append(std::string_view text) {
  if (has_failed_) return;
  const KeepErrno keep_errno;
  const int file =
      written_path_.empty() ? open_first() : open(written_path_.c_str(), open_flags | O_APPEND);
  if (file < 0) return fail(errno);
  int error = write_all(file, text);
  if (close(file) != 0 && error == 0 && errno != EINTR) error = errno;
  if (error != 0) fail(error);
}

void OutputFile::finish() {
  const KeepErrno keep_errno;
  if (has_failed_ || written_path_ == path_) return;
  if (std::rename(written_path_.c_str(), path_.c_str()) != 0) fail(errno);
}

int OutputFile::open_first() {
  // A rename would replace a link, a pipe or a device, and would override a file's permissions.
  struct stat status {};
  if (lstat(path_.c_str(), &status) != 0 ||
      (S_ISREG(status.st_mode) && access(path_.c_str(), W_OK) == 0)) {
    written_path_ = path_ + "." + std::to_string(getpid()) + ".part";
    const int file = open(written_path_.c_str(), open_flags | O_CREAT | O_EXCL, 0666);
    if (file >= 0) return file;
  }
  written_path_ = path_;
  return open(path_.c_str(), open_flags | O_CREAT | (is_stream(path_) ? O_APPEND : O_TRUNC), 0666);
}

void OutputFile::fail(int error) {
  has_failed_ = true;
  if (written_path_ != path_) unlink(written_path_.c_str());
  warn(variable_ + ": cannot write " + path_ + ": " + std::generic_category().message(error));
}

}  // namespace semblas

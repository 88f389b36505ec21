#include "tools/solve/writer.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "refine/multiprecision/limits.hpp"

namespace semblas::mp {
namespace {

/// In scientific notation, without trailing zeros.
void append_decimal(std::string& text, mpfr_srcptr value, std::size_t count) {
  if (mpfr_zero_p(value)) {
    text += '0';
    return;
  }
  std::string buffer(count + 8, '\0');
  mpfr_exp_t exponent = 0;
  std::string_view digits = mpfr_get_str(buffer.data(), &exponent, 10, count, value, MPFR_RNDN);
  digits = digits.substr(0, digits.find_last_not_of('0') + 1);
  const std::size_t lead = digits[0] == '-' ? 2 : 1;
  text.append(digits.substr(0, lead));
  if (digits.size() > lead) text.append(".").append(digits.substr(lead));
  if (exponent != 1) text.append("e").append(std::to_string(exponent - 1));
}

bool write_and_close(std::FILE* file, std::string_view text) {
  if (file == nullptr) return false;
  const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  return std::fclose(file) == 0 && is_written;
}

/// The temporary file, while it exists.
const char* volatile unfinished_file = nullptr;

void remove_and_die(int signal) {
  if (unfinished_file != nullptr) (void)unlink(unfinished_file);
  (void)std::signal(signal, SIG_DFL);
  (void)std::raise(signal);
}

bool replace(const std::string& path, std::string_view text) {
  static std::string temporary;  // Outlives any handler that reads it.
  temporary = path + "." + std::to_string(getpid()) + ".part";
  unfinished_file = temporary.c_str();
  (void)std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    if (std::signal(signal, remove_and_die) == SIG_IGN) (void)std::signal(signal, SIG_IGN);
  }
  std::FILE* const file = std::fopen(temporary.c_str(), "wx");
  if (struct stat old{}; file != nullptr && stat(path.c_str(), &old) == 0) {
    (void)fchmod(fileno(file), old.st_mode & 0777);
  }
  const bool is_done =
      write_and_close(file, text) && std::rename(temporary.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (!is_done) (void)unlink(temporary.c_str());
  unfinished_file = nullptr;
  errno = error;
  return is_done;
}

}  // namespace

std::string matrix_market_text(const Solution& solution) {
  const FloatMatrix& x = solution.x;
  const Index rows = solution.is_complex ? x.rows() / 2 : x.rows();
  // Rounding to these changes an entry by at most 2^-(bits + 3) of itself.
  const auto digits = static_cast<std::size_t>(
      std::ceil(static_cast<double>(solution.bits + 2) * std::log10(2)) + 1);
  std::string text =
      std::string("%%MatrixMarket matrix array ") + (solution.is_complex ? "complex" : "real") +
      " general\n% In each column, max|x - exact| <= 2^-" + std::to_string(solution.bits) +
      " max|exact|.\n" + std::to_string(rows) + " " + std::to_string(x.cols()) + "\n";
  for (Index j = 0; j < x.cols(); ++j) {
    for (Index i = 0; i < rows; ++i) {
      append_decimal(text, x(i, j), digits);
      if (solution.is_complex) append_decimal(text += ' ', x(i + rows, j), digits);
      text += '\n';
    }
  }
  return text;
}

Destination::Destination(const std::string& path) : name_(path), path_(path) {
  is_stream_ = path == "-" || path == "/dev/stdout";
  if (is_stream_) {
    name_ = "standard output";
    path_.clear();
    return;
  }
  const auto refuse = [&](int error) {
    throw Refusal(Cause::bad_input, "cannot write " + path + ": " + std::strerror(error));
  };
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) refuse(EISDIR);
    if (access(path.c_str(), W_OK) != 0) refuse(errno);
    is_stream_ = !S_ISREG(status.st_mode);
    if (is_stream_) return;
    if (std::array<char, PATH_MAX> real{}; realpath(path.c_str(), real.data()) != nullptr)
      path_ = real.data();
  }
  if (path.empty()) refuse(ENOENT);
  const std::string folder = path_.substr(0, path_.rfind('/') + 1) + ".";
  if (access(folder.c_str(), W_OK | X_OK) != 0) refuse(errno);
}

void Destination::write(std::string_view text) const {
  if (is_stream_ ? write_and_close(path_.empty() ? stdout : std::fopen(path_.c_str(), "w"), text)
                 : replace(path_, text)) {
    return;
  }
  throw std::system_error(errno, std::generic_category(), "cannot write " + name_);
}

}  // namespace semblas::mp

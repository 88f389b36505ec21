// Output for people: colour and progress appear only on a terminal.
#pragma once

#include <cstdint>
#include <string>

namespace semblas::command {

void print(const std::string& text);

enum class Colour : std::uint8_t { red = 31, green = 32, yellow = 33 };

/// For standard output. NO_COLOR turns it off.
std::string coloured(const std::string& text, Colour colour);

/// One line on standard error, which each step replaces and the end erases.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { show(""); }

  void show(const std::string& step) const;

 private:
  bool is_shown_;
};

}  // namespace semblas::command

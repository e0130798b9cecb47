// Output that depends on whether it goes to a terminal, and signal handling.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "npuio/model.hpp"

namespace npuio::cli {

/// Colour only on a terminal, and not if NO_COLOR is set.
TextStyle detect_output_style();

/// Prints "npuio: KIND: TEXT" to standard error.
void print_diagnostic(std::string_view kind, std::string_view text);

/// Throws if the write to standard output fails.
void print(std::string_view text);

/// A bar on standard error, if that is a terminal and the work takes over 400 ms.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void show(std::int64_t done, std::int64_t total);
  void clear();

 private:
  std::chrono::steady_clock::time_point next_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(400);
  bool is_shown_ = false;
};

/// Makes Ctrl-C remove unfinished files before it ends the process.
void handle_interrupts();
/// Ends the process with the pending signal's default action, if there is one.
void resume_interrupt();

}  // namespace npuio::cli

#include "terminal.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "app/output_files.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio::cli {
namespace {

volatile std::sig_atomic_t pending_signal = 0;  // NOLINT(*-avoid-non-const-global-variables)

extern "C" void on_signal(int number) {
  pending_signal = number;
  if (!app::OutputFiles::interrupt()) resume_interrupt();  // NOLINT(bugprone-signal-handler): both only touch atomics
}

}  // namespace

TextStyle detect_output_style() {
  TextStyle style;
  const std::string_view no_color = secure_getenv("NO_COLOR") == nullptr ? "" : secure_getenv("NO_COLOR");
  const std::string_view terminal = secure_getenv("TERM") == nullptr ? "" : secure_getenv("TERM");
  style.color = isatty(STDOUT_FILENO) != 0 && no_color.empty() && terminal != "dumb";
  constexpr int kMinColumns = 60;
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    style.columns = std::max<int>(size.ws_col, kMinColumns);
  return style;
}

void print_diagnostic(std::string_view kind, std::string_view text) {
  std::fputs(fmt::format("npuio: {}: {}\n", kind, escape_controls(text)).c_str(), stderr);
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("cannot write to standard output; check the free space at its destination");
}

void ProgressBar::show(std::int64_t done, std::int64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_ || isatty(STDERR_FILENO) == 0) return;
  next_ = now + std::chrono::milliseconds(100);
  constexpr std::int64_t kWidth = 30;
  std::fputs(fmt::format("\r[{:<{}}] {} of {}", std::string(done * kWidth / total, '#'), kWidth, done, total).c_str(),
             stderr);
  is_shown_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(is_shown_, false)) std::fputs("\r\x1b[K", stderr);
}

void handle_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, on_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // a write past a size limit then fails like any other
}

void resume_interrupt() {
  if (pending_signal == 0) return;
  std::signal(pending_signal, SIG_DFL);
  std::raise(pending_signal);
}

}  // namespace npuio::cli

// VART reports failures by aborting, so a graph is first tried in a child process.
#include "backends/vart/probe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio::backends {
namespace {

constexpr int kPatienceMilliseconds = 120000;
/// The child prints this last. Its exit status can be lost, in a process that ignores SIGCHLD.
constexpr std::string_view kSuccess = "npuio-vart-probe: ok";

/// glog starts a fatal line with 'F' and a date; a stack trace follows.
std::string_view get_output_tail(std::string_view output) {
  std::string_view last = "it gave no message";
  for (const auto line : split(output, '\n')) {
    if (line.starts_with('F') && line.find("] ") != std::string_view::npos) return line.substr(line.find("] ") + 2);
    if (!trim(line).empty()) last = line;
  }
  return last;
}

std::string read_until_closed(int pipe, pid_t child) {
  constexpr std::size_t kTailBytes = 65536;
  std::string output;
  std::array<char, 4096> chunk{};
  while (true) {
    pollfd waiting{pipe, POLLIN, 0};
    const int ready = poll(&waiting, 1, kPatienceMilliseconds);
    if (ready == 0) {
      kill(child, SIGKILL);
      return "it did not answer";
    }
    const ssize_t count = ready < 0 ? -1 : read(pipe, chunk.data(), chunk.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return output;
    if (count > 0) output.append(chunk.data(), count);
    if (output.size() > kTailBytes) output.erase(0, output.size() - kTailBytes);
  }
}

}  // namespace

void run_probe(std::vector<std::string> arguments, int descriptor) {
  std::vector<char*> pointers;
  for (auto& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", std::generic_category().message(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, descriptor, STDIN_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(pipe[1]);
  const std::string output = error == 0 ? read_until_closed(pipe[0], child) : "";
  close(pipe[0]);
  if (error != 0)
    fail("cannot start {}: {}; install it beside the VART plug-in", arguments[0],
         std::generic_category().message(error));
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  if (output.find(kSuccess) == std::string::npos) {
    fail(
        "VART could not run this model in a trial process: {}. Check that a DPU is present and that the model was "
        "compiled for it and "
        "for this VART release; with no board, use twin= (--twin SOURCE)",
        get_output_tail(output));
  }
}

}  // namespace npuio::backends

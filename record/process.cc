#include "record/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <tuple>
#include <utility>

#include "io/error.h"
#include "io/shell_word.h"

namespace etmprof {
namespace {

// Makes a pipe with one end as the child's `stream`. Gives our end, then the child's.
std::pair<int, int> Connect(int stream, posix_spawn_file_actions_t& actions) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw Error("no pipe can be made: {}", std::strerror(errno));
  posix_spawn_file_actions_adddup2(&actions, ends.at(stream), stream);
  return {ends.at(1 - stream), ends.at(stream)};
}

std::vector<char*> ArrayOf(const Words& words) {
  std::vector<char*> array(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) array[i] = const_cast<char*>(words[i].c_str());
  return array;
}

sigset_t SetOf(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

}  // namespace

std::string CommandLine(const Words& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + ShellWord(word);
  return line;
}

Process::Process(const Words& command, Streams streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int their_input = -1, their_output = -1;
  if (streams.pipes_input) std::tie(input_, their_input) = Connect(STDIN_FILENO, actions);
  if (streams.pipes_output) std::tie(output_, their_output) = Connect(STDOUT_FILENO, actions);
  if (streams.pipes_errors) posix_spawn_file_actions_adddup2(&actions, their_output, STDERR_FILENO);
  if (streams.input >= 0) posix_spawn_file_actions_adddup2(&actions, streams.input, STDIN_FILENO);
  // From a copy and last, since either number may be a pipe's in the steps above.
  const int shared_input = streams.shares_input_as < 0
                               ? -1
                               : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, streams.shares_input_as + 1);
  if (shared_input >= 0)
    posix_spawn_file_actions_adddup2(&actions, shared_input, streams.shares_input_as);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const sigset_t blocked = streams.ignores_interrupt ? SetOf({SIGINT}) : SetOf({});
  const sigset_t restored = SetOf({SIGPIPE, SIGXFSZ});
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                            (streams.has_own_group ? POSIX_SPAWN_SETPGROUP : 0));

  const int error =
      posix_spawnp(&id_, command[0].c_str(), &actions, &attributes, ArrayOf(command).data(),
                   streams.environment ? ArrayOf(*streams.environment).data() : environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(shared_input);
  close(their_input);
  close(their_output);
  if (error)
    throw Error("{} cannot be started: {}. Install it, or add it to PATH", command[0],
                std::strerror(error));
}

Process::~Process() { Wait(); }

std::string Process::ReadOutput() const {
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = read(output_, block.data(), block.size())) > 0;)
    text.append(block.data(), size);
  return text;
}

void Process::DiscardOutput() const {
  std::array<char, 1 << 16> block{};
  while (read(output_, block.data(), block.size()) > 0) {
  }
}

int Process::Wait() {
  if (status_ >= 0) return status_;
  close(std::exchange(output_, -1));
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  close(std::exchange(input_, -1));
  return status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace etmprof

#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace etmprof {

using Words = std::vector<std::string>;

// As one line for a POSIX shell.
std::string CommandLine(const Words& words);

// A running program. It shares each of our streams that is not piped.
class Process {
 public:
  struct Streams {
    bool pipes_input = false;
    bool pipes_output = false;
    bool pipes_errors = false;           // Into the same pipe as its output.
    int input = -1;                      // A descriptor to read from, in place of ours.
    int shares_input_as = -1;            // Another descriptor of its own that gets our input.
    bool ignores_interrupt = false;      // So that Ctrl-C does not cut a connection.
    bool has_own_group = false;          // The same, for one whose children must still hear SIGINT.
    const Words* environment = nullptr;  // In place of ours.
  };

  Process(const Words& command, Streams streams);
  Process(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  int input() const { return input_; }  // Our ends of the pipes.
  int output() const { return output_; }

  // Both read to the end.
  std::string ReadOutput() const;
  void DiscardOutput() const;
  // Stops reading its output. Gives the exit status, or 128 plus the signal that ended it.
  int Wait();

 private:
  pid_t id_ = 0;
  int input_ = -1;
  int output_ = -1;
  int status_ = -1;
};

}  // namespace etmprof

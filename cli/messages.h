// All that the commands say goes to standard error through these.
#pragma once

#include <chrono>
#include <mutex>
#include <string_view>

#include "report/colours.h"

namespace etmprof {

// These escape control characters, since messages quote paths from inputs.
void PrintLine(std::string_view text);
void PrintWarning(std::string_view text);
void PrintError(std::string_view text);
// Whole lines, which the caller has escaped.
void PrintBlock(const std::string& text);

// Colour is for a terminal, unless NO_COLOR is set.
Colours ColoursFor(FILE* stream);

// One line that is redrawn during a long run on a terminal, and erased at its end. Safe to use from
// several threads.
class Progress {
 public:
  Progress();
  ~Progress();

  void AddBytes(size_t bytes);
  void SetInputs(size_t done, size_t all);

 private:
  void Draw();

  const bool on_terminal_;
  std::mutex mutex_;
  size_t inputs_done_ = 0, inputs_ = 0;
  size_t bytes_ = 0;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace etmprof

#include "cli/messages.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "io/printable.h"

namespace etmprof {
namespace {

using namespace std::chrono_literals;

constexpr const char* kEraseLine = "\r\x1b[K";
std::atomic<bool> progress_is_drawn = false;

void EraseProgress() {
  if (progress_is_drawn.exchange(false)) std::fputs(kEraseLine, stderr);
}

void PrintSentence(Colour colour, std::string_view label, std::string_view text) {
  PrintBlock(fmt::format("{} {}{}\n", ColoursFor(stderr).Paint(colour, label), Printable(text),
                         text.ends_with('.') ? "" : "."));
}

}  // namespace

void PrintBlock(const std::string& text) {
  EraseProgress();
  std::fputs(text.c_str(), stderr);
}

void PrintLine(std::string_view text) { PrintBlock(Printable(text) + "\n"); }

void PrintWarning(std::string_view text) { PrintSentence(Colour::kYellow, "warning:", text); }
void PrintError(std::string_view text) { PrintSentence(Colour::kRed, "error:", text); }

Colours ColoursFor(FILE* stream) {
  const char *refusal = std::getenv("NO_COLOR"), *terminal = std::getenv("TERM");
  return {isatty(fileno(stream)) && !(refusal && *refusal) &&
          !(terminal && std::string_view(terminal) == "dumb")};
}

Progress::Progress()
    : on_terminal_(isatty(STDERR_FILENO)), next_draw_(std::chrono::steady_clock::now() + 500ms) {}

Progress::~Progress() { EraseProgress(); }

void Progress::AddBytes(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  bytes_ += bytes;
  Draw();
}

void Progress::SetInputs(size_t done, size_t all) {
  const std::scoped_lock lock(mutex_);
  inputs_done_ = done;
  inputs_ = all;
  Draw();
}

void Progress::Draw() {
  const auto now = std::chrono::steady_clock::now();
  if (!on_terminal_ || now < next_draw_) return;
  next_draw_ = now + 100ms;
  progress_is_drawn = true;
  std::fputs(fmt::format("{}Reading input {} of {}: {} MB of trace decoded", kEraseLine,
                         std::min(inputs_done_ + 1, inputs_), inputs_, bytes_ / 1000000)
                 .c_str(),
             stderr);
}

}  // namespace etmprof

// Prints the cycle counts and timestamps that the decoder keeps of a recording, one to a line, so
// that tests can compare them with OpenCSD's listing.
#include <fmt/core.h>

#include "pipeline/read_input.h"

namespace etmprof {
namespace {

void PrintMarks(const Journal& journal, const Fragment& fragment) {
  std::vector<uint8_t> bytes;
  journal.ReadMarks(fragment, bytes);
  uint64_t time = 0;
  for (TimeMarks::Reader mark(Bytes(bytes).first(fragment.timestamp_bytes));
       mark.place != TimeMarks::Reader::kEnd; mark.Next())
    fmt::print("time {}\n", time += mark.step);
  for (TimeMarks::Reader mark(Bytes(bytes).subspan(fragment.timestamp_bytes));
       mark.place != TimeMarks::Reader::kEnd; mark.Next())
    fmt::print("cycles {}\n", mark.step ? mark.step - 1 : 0);
}

void Run(const std::string& path) {
  Journal journal(true);
  OpenInputs(path,
             [&](Input input) { ReadInput(std::move(input), {.decode = {.journal = &journal}}); });
  for (const Journal::Piece& piece : journal.pieces()) {
    for (const Fragment& fragment : piece.fragments) PrintMarks(journal, fragment);
  }
}

}  // namespace
}  // namespace etmprof

int main(int argc, char** argv) try {
  for (int i = 1; i < argc; ++i) etmprof::Run(argv[i]);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}

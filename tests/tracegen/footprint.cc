#include "tests/tracegen/footprint.h"

#include <fmt/core.h>

#include <deque>
#include <set>

#include "io/error.h"
#include "io/input_file.h"
#include "tests/tracegen/flow.h"

namespace tracegen {
namespace {

GuestBinary ByFileOffset(const std::filesystem::path& path) {
  std::string bytes(etmprof::AsText(etmprof::MapFile(path).view));
  return {.source = path, .segments = {{0, 0, bytes.size()}}, .code = std::move(bytes)};
}

}  // namespace

std::string Footprint(const std::filesystem::path& flow, const std::string& name,
                      std::optional<uint64_t> until) {
  GuestBinaries binaries;
  const GuestProcess process = ReplayFlow(flow, binaries, nullptr, ByFileOffset);
  uint64_t instructions = 0, taken = 0;
  std::set<uint64_t> pages;
  const auto figures = [&] { return fmt::format("{} {} {}", instructions, taken, pages.size()); };
  const GuestBinary* program = nullptr;
  for (std::deque threads = {process.next_block}; !threads.empty(); threads.pop_front()) {
    for (Block block = threads[0](), next; block.binary; block = next) {
      next = threads[0]();
      if (block.new_thread) threads.push_back(process.later_thread(block.new_thread));
      if (!program && block.binary->source.filename() == name) program = block.binary;
      if (block.binary != program || IsSignal(block.kind)) continue;
      if (block.start == until) return figures();
      instructions += (block.end - block.start) / 4;
      taken += IsBranch(block.kind) && (block.kind != Kind::kCond || next.start != block.end);
      pages.insert({block.start / 4096, (block.end - 1) / 4096});
    }
  }
  if (until) throw etmprof::Error("no block of {} starts at offset {:#x}", name, *until);
  return figures();
}

}  // namespace tracegen

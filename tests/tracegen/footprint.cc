#include "tests/tracegen/footprint.h"

#include <fmt/core.h>

#include <set>

#include "io/input_file.h"
#include "tests/tracegen/flow.h"

namespace tracegen {
namespace {

GuestBinary ByFileOffset(const std::filesystem::path& path) {
  std::string bytes(etmprof::AsText(etmprof::MapFile(path).view));
  return {.source = path, .segments = {{0, 0, bytes.size()}}, .code = std::move(bytes)};
}

}  // namespace

std::string Footprint(const std::filesystem::path& flow, const std::string& name) {
  GuestBinaries binaries;
  const GuestProcess process = ReplayFlow(flow, binaries, ByFileOffset);
  uint64_t instructions = 0, taken = 0;
  std::set<uint64_t> pages;
  const GuestBinary* program = nullptr;
  for (Block block = process.next_block(), next; block.binary; block = next) {
    next = process.next_block();
    if (!program && block.binary->source.filename() == name) program = block.binary;
    if (block.binary != program) continue;
    instructions += (block.end - block.start) / 4;
    taken += IsBranch(block.kind) && (block.kind != Kind::kCond || next.start != block.end);
    pages.insert({block.start / 4096, (block.end - 1) / 4096});
  }
  return fmt::format("{} {} {}", instructions, taken, pages.size());
}

}  // namespace tracegen

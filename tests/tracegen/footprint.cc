#include "tests/tracegen/footprint.h"

#include <fmt/core.h>

#include <deque>
#include <list>
#include <set>
#include <unordered_map>

#include "io/error.h"
#include "io/input_file.h"
#include "tests/tracegen/flow.h"

namespace tracegen {
namespace {

GuestBinary ByFileOffset(const std::filesystem::path& path) {
  std::string bytes(etmprof::AsText(etmprof::MapFile(path).view));
  return {.source = path, .segments = {{0, 0, bytes.size()}}, .code = std::move(bytes)};
}

// Fully associative, and the least recently used entry gives way.
class Cache {
 public:
  Cache(size_t entries, uint64_t entry_bytes) : entries_(entries), entry_bytes_(entry_bytes) {}

  void Fetch(const Block& block) {
    const uint64_t base = reinterpret_cast<uintptr_t>(block.binary) << 24;
    for (uint64_t at = block.start / entry_bytes_; at * entry_bytes_ < block.end; ++at)
      Touch(base + at);
  }
  uint64_t misses = 0;

 private:
  void Touch(uint64_t key) {
    if (!recent_.empty() && recent_.front() == key) return;
    if (const auto held = places_.find(key); held != places_.end())
      return recent_.splice(recent_.begin(), recent_, held->second);
    ++misses;
    places_[key] = recent_.insert(recent_.begin(), key);
    if (recent_.size() <= entries_) return;
    places_.erase(recent_.back());
    recent_.pop_back();
  }

  const size_t entries_;
  const uint64_t entry_bytes_;
  std::list<uint64_t> recent_;
  std::unordered_map<uint64_t, std::list<uint64_t>::iterator> places_;
};

}  // namespace

std::string Footprint(const std::filesystem::path& flow, const std::string& name,
                      std::optional<uint64_t> until, bool with_misses) {
  GuestBinaries binaries;
  const GuestProcess process = ReplayFlow(flow, binaries, nullptr, ByFileOffset);
  uint64_t instructions = 0, taken = 0;
  std::set<uint64_t> pages;
  Cache cache(512, 64), tlb(48, 4096);
  const auto figures = [&] {
    return fmt::format("{} {} {}", instructions, taken, pages.size()) +
           (with_misses ? fmt::format(" {} {}", cache.misses, tlb.misses) : "");
  };
  const GuestBinary* program = nullptr;
  for (std::deque threads = {process.next_block}; !threads.empty(); threads.pop_front()) {
    for (Block block = threads[0](), next; block.binary; block = next) {
      next = threads[0]();
      if (block.new_thread) threads.push_back(process.later_thread(block.new_thread));
      if (!program && block.binary->source.filename() == name) program = block.binary;
      if (with_misses) {
        cache.Fetch(block);
        tlb.Fetch(block);
      }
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

// The fast engine.
//
// A profile needs counts, not order, and programs repeat themselves. Nearly all of a trace is one
// pattern: a few atom packets, then the address packet of an indirect branch. With the address
// before them, those bytes fix every instruction that ran in between. So the inner loop does not
// look at the code, or even unpack the atoms. It counts (start, atom bytes, next address) in a hash
// table, and each distinct path is walked once, later, and multiplied by its count.
//
// That is exact because the walk of a path depends on nothing but the path and the code. Keys hold
// addresses within a binary, so processes that load it at different places share their entries.
//
// At any other packet, PathCutter takes over, one packet at a time, until a path starts again.
#include "etm/flow/fast_engine.h"

#include "etm/flow/path_cutter.h"
#include "etm/packets/path_scanner.h"

namespace etmprof {
namespace {

const char* WhyDeclined(const Packet& packet) {
  if (packet.type == Packet::Type::kSourceAddress) return "source addresses";
  if (packet.type == Packet::Type::kTransaction) return "transactions";
  if (packet.is_thumb || (packet.context && !packet.context->is_aarch64)) return "AArch32 code";
  return nullptr;
}

class FastEngine {
 public:
  FastEngine(const Job& job, Tally& tally)
      : job_(job),
        tally_(tally),
        locator_(job),
        reader_(job.source.unit, job.piece.bytes),
        cutter_(job, PathCutter::Scope::kAllPaths, locator_, tally) {}

  std::optional<Declined> Run() {
    while (!reader_.done()) {
      if (const auto start = cutter_.BetweenPaths()) CountPathsFrom(*start);
      if (cutter_.is_synced()) {
        const size_t offset = reader_.cursor().offset;
        cutter_.ConsumeAtoms(reader_.NextAtoms(), offset);
        if (reader_.done()) break;
      }
      const Packet packet = reader_.Next();
      const char* feature = cutter_.is_synced() ? WhyDeclined(packet) : nullptr;
      if (feature) return Declined{feature, cutter_.Remainder()};
      cutter_.Consume(packet);
    }
    cutter_.Finish();
    return std::nullopt;
  }

 private:
  // Goes on for as long as the trace has the common pattern.
  void CountPathsFrom(RuntimeAddress address) {
    while (true) {
      auto paths = scanner_.Scan(job_.piece.bytes, reader_.cursor());
      if (paths.empty()) return;
      while (!(paths = CountCommon(address, paths)).empty()) {
        CutUncommon(address, paths.front());
        paths = paths.subspan(1);
      }
      cutter_.SkipTo(address, reader_.cursor().offset);
      tally_.table().DrainIfFull();
    }
  }

  // Counts paths, and moves `start` along, up to one that is not for the table. Returns the rest.
  std::span<const ScannedPath> CountCommon(RuntimeAddress& start,
                                           std::span<const ScannedPath> paths) {
    using enum Tally::Event;
    // Longer paths come from loops over data, and hardly ever repeat.
    constexpr size_t kMostAtomBytes = 64;
    const TraceUnit& unit = job_.source.unit;
    const PathSettings settings{InstructionSet::kA64, unit.waits_make_atoms()};
    const Layout& layout = locator_.layout();
    const uint8_t* const bytes = job_.piece.bytes.data();
    Region region = layout.At(start);
    if (!region.owner.binary || unit.uses_return_stack()) return paths;
    PathTable& table = tally_.table();
    uint64_t tag = tally_.TagFor(*region.owner.binary, settings);
    uint64_t from = region.owner.InSection(start);

    auto path = paths.begin();
    for (; path != paths.end(); ++path) {
      const Bytes packets(bytes + path->offset, path->atom_bytes);
      if (packets.size() > kMostAtomBytes) [[unlikely]]
        break;
      const uint64_t atoms = packets.size() < sizeof path->prefix
                                 ? path->prefix & ~(~0ULL << 8 * packets.size())
                                 : table.Intern(packets);
      const RuntimeAddress next{path->next};
      if (!region.Contains(next)) [[unlikely]] {
        const Region& entered = layout.At(next);
        if (!entered.owner.binary) break;
        const bool leaves = entered.owner.binary != region.owner.binary;
        region = entered;
        if (leaves) {
          table.Add(
              {atoms, std::exchange(from, region.owner.InSection(next)), 0, tag | kPathToOutside});
          tag = tally_.TagFor(*region.owner.binary, settings);
          if (!packets.empty() && kAtomPatterns[packets.back()].EndsTaken())
            table.Add({0, from, 0, tag | kEntry});
          continue;
        }
      }
      const uint64_t to = region.owner.InSection(next);
      table.Add({atoms, std::exchange(from, to), to, tag | kPathToAddress});
    }
    start = {from + region.owner.bias};
    return {path, paths.end()};
  }

  void CutUncommon(RuntimeAddress& start, const ScannedPath& path) {
    const size_t address_offset = path.offset + path.atom_bytes;
    cutter_.SkipTo(start, path.offset);
    cutter_.ConsumeAtoms(job_.piece.bytes.subspan(path.offset, path.atom_bytes), path.offset);
    start = {path.next};
    cutter_.Consume({.type = Packet::Type::kAddress, .offset = address_offset, .address = start});
  }

  const Job& job_;
  Tally& tally_;
  Locator locator_;
  PacketReader reader_;
  PathScanner scanner_;
  PathCutter cutter_;
};

}  // namespace

std::optional<Declined> DecodeFast(const Job& job, Tally& tally) {
  if (const char* feature = job.source.unit.WhyNoPaths()) return Declined{feature, job.piece};
  return FastEngine(job, tally).Run();
}

}  // namespace etmprof

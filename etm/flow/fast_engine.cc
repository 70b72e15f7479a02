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
  // Goes on for as long as the trace has the common pattern and stays in binaries. Kept out of line
  // so that it has the registers to itself.
  [[gnu::noinline]] void CountPathsFrom(RuntimeAddress start) {
    using enum Tally::Event;
    // Longer paths come from loops over data, and hardly ever repeat.
    constexpr size_t kMostAtomBytes = 64;
    const TraceUnit& unit = job_.source.unit;
    const PathSettings settings{InstructionSet::kA64, unit.waits_make_atoms()};
    const Layout& layout = locator_.layout();
    const Region* region = &layout.At(start);
    if (!region->owner.binary || unit.uses_return_stack()) return;
    PathTable& table = tally_.table();
    uint64_t tag = tally_.TagFor(*region->owner.binary, settings);
    uint64_t from = region->owner.InSection(start);

    ScanPaths(job_.piece.bytes, reader_.cursor(),
              [&](Bytes packets, uint64_t atoms, RuntimeAddress next) {
                if (packets.size() >= sizeof atoms) [[unlikely]] {
                  if (packets.size() > kMostAtomBytes) return false;
                  atoms = table.Intern(packets);
                }
                if (!region->Contains(next)) [[unlikely]] {
                  const Region& entered = layout.At(next);
                  if (!entered.owner.binary || cutter_.AwaitsReturnTo(next)) return false;
                  if (std::exchange(region, &entered)->owner.binary != entered.owner.binary) {
                    table.Add({atoms, from, 0, tag | kPathToOutside});
                    from = entered.owner.InSection(next);
                    tag = tally_.TagFor(*entered.owner.binary, settings);
                    if (!packets.empty() && kAtomPatterns[packets.back()].EndsTaken())
                      table.Add({0, from, 0, tag | kEntry});
                    return true;
                  }
                }
                const uint64_t to = region->owner.InSection(next);
                table.Add({atoms, from, to, tag | kPathToAddress});
                from = to;
                return true;
              });
    cutter_.SkipTo({from + region->owner.bias}, reader_.cursor().offset);
  }

  const Job& job_;
  Tally& tally_;
  Locator locator_;
  PacketReader reader_;

  PathCutter cutter_;
};

}  // namespace

std::optional<Declined> DecodeFast(const Job& job, Tally& tally) {
  if (const char* feature = job.source.unit.WhyNoPaths()) return Declined{feature, job.piece};
  return FastEngine(job, tally).Run();
}

}  // namespace etmprof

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
// The loop has no branch that depends on a packet's form, since those are what a CPU cannot
// predict: one word test finds the end of the atoms, and a table of masks builds the address. At
// anything else it stops, and PathCutter takes one packet at a time until a path starts again.
#include "etm/flow/fast_engine.h"

#include "etm/flow/path_cutter.h"
#include "etm/packets/packet_reader.h"

namespace etmprof {
namespace {

// How many of the word's bytes, from the first, are atom packets: have both top bits set.
size_t LeadingAtomBytes(uint64_t word) {
  return std::countr_zero(~(word & word << 1) & 0x8080808080808080) / 8;
}

// Counts whole paths from `address` for as long as they have the common form and stay in binaries.
// Returns where they led.
RuntimeAddress CountPaths(Bytes bytes, PacketReader::Cursor& cursor, RuntimeAddress address,
                          const Layout& layout, PathSettings settings, Tally& tally) {
  using enum Tally::Event;
  // Longer paths come from loops over data, and hardly ever repeat.
  constexpr size_t kLongestCounted = 64;
  constexpr size_t kLookahead = kLongestCounted + 2 * sizeof(uint64_t);

  Region region = layout.At(address);
  if (!region.owner.binary || bytes.size() < kLookahead) return address;
  uint32_t tag = tally.TagFor(*region.owner.binary, settings);
  AddressHistory history = cursor.history;
  const uint8_t* at = bytes.data() + cursor.offset;

  for (const uint8_t* const end = &bytes.back() + 1 - kLookahead; at < end;) {
    const uint64_t word = LoadUnaligned<uint64_t>(at);
    size_t length = LeadingAtomBytes(word);
    const bool is_long = length == sizeof word;
    if (is_long) [[unlikely]] {
      while (length < kLongestCounted && at[length] >= kFirstAtomHeader) ++length;
    }
    const uint64_t payload = LoadUnaligned<uint64_t>(at + length + 1);
    const AddressForm& form = FormOf(at[length], payload);
    if (!form.size) [[unlikely]]
      break;

    const RuntimeAddress next{form.Address(payload, history)};
    const uint64_t start = region.owner.InSection(address);
    const auto atoms = [&] {
      return is_long ? tally.Intern({at, length}) : word & ~(~0ULL << 8 * length);
    };
    if (region.Contains(next)) [[likely]] {
      tally.Count(tag, kPathToAddress, start, atoms(), region.owner.InSection(next));
    } else {
      const Region& entered = layout.At(next);
      if (!entered.owner.binary) break;
      const uint32_t entered_tag = tally.TagFor(*entered.owner.binary, settings);
      const uint64_t target = entered.owner.InSection(next);
      if (entered_tag == tag) {
        tally.Count(tag, kPathToAddress, start, atoms(), target);
      } else {
        tally.Count(tag, kPathToOutside, start, atoms(), 0);
        if (length && kAtomPatterns[at[length - 1]].EndsTaken()) {
          tally.Count(entered_tag, kEntry, target, 0, 0);
        }
      }
      region = entered;
      tag = entered_tag;
    }
    Remember(history, next.value);
    address = next;
    at += length + form.size;
  }
  cursor = {static_cast<size_t>(at - bytes.data()), history};
  return address;
}

const char* WhyDeclined(const Packet& packet) {
  if (packet.type == Packet::Type::kSourceAddress) return "source addresses";
  if (packet.type == Packet::Type::kTransaction) return "transactions";
  if (packet.is_thumb || (packet.context && !packet.context->is_aarch64)) return "AArch32 code";
  return nullptr;
}

}  // namespace

std::optional<Declined> DecodeFast(const Job& job, Tally& tally) {
  const TraceUnit& unit = job.source.unit;
  if (const char* feature = unit.WhyNoPaths()) return Declined{feature, job.piece};

  const PathSettings settings{InstructionSet::kA64, unit.waits_make_atoms()};
  Locator locator(job);
  PathCutter cutter(job, PathCutter::Scope::kAllPaths, locator, tally);
  for (PacketReader reader(unit, job.piece.bytes); !reader.done();) {
    const auto start = cutter.BetweenPaths();
    if (start && !unit.uses_return_stack()) {
      const size_t before = reader.cursor().offset;
      const RuntimeAddress reached =
          CountPaths(job.piece.bytes, reader.cursor(), *start, locator.layout(), settings, tally);
      if (reader.cursor().offset != before) cutter.SkipTo(reached, reader.cursor().offset);
    }
    const Packet packet = reader.Next();
    const char* feature = cutter.is_synced() ? WhyDeclined(packet) : nullptr;
    if (feature) return Declined{feature, cutter.Remainder()};
    cutter.Consume(packet);
  }
  cutter.Finish();
  return std::nullopt;
}

}  // namespace etmprof

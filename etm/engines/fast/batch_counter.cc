// With a return stack, the trace leaves out the address of most returns, so the atoms between two
// addresses are several paths. Only the code tells where each ends. CountInOrder() finds that out a
// step at a time, and then counts the paths just as if their addresses had been traced. It need not
// check that they fit: the walker does, later.
#include "etm/engines/fast/batch_counter.h"

#include <algorithm>
#include <utility>

#include "etm/engines/fast/declined.h"

namespace etmprof {
namespace {

// Whether the open path is sure to end before any packet that the fast engine declines. Otherwise
// OpenCSD may yet have to read it again, from the last address.
bool OpenPathStaysHere(PacketReader reader) {
  constexpr int kMostPackets = 8;
  for (int packets = 0; !reader.done(); ++packets) {
    const Packet packet = reader.Next();
    if (packets == kMostPackets || WhyDeclined(packet)) return false;
    if (packet.type == Packet::Type::kAddress) break;
  }
  return true;
}

}  // namespace

const Atoms& BatchCounter::AtomsOf(uint32_t first, uint32_t end) {
  scratch_.clear();
  for (uint32_t count = 0; first < end; first += count) {
    count = std::min(end - first, 56U);
    scratch_.Append(batch.AtomsFrom(first) & ((uint64_t{1} << count) - 1), count);
  }
  return scratch_;
}

PathTable::Key* BatchCounter::Flush(PathTable::Key* end) {
  sink_.Add({keys_.data(), end});
  return keys_.data();
}

// Returns the place for the next key.
inline PathTable::Key* BatchCounter::Add(PathTable::Key* key, CodeId from, uint32_t first,
                                         uint32_t end, CodeId to) {
  if (end - first > PathTable::kMostPackedAtoms) [[unlikely]] {
    if (sink_.keeps_order()) key = Flush(key);
    sink_.Add(from, AtomsOf(first, end), to);
    return key;
  }
  *key++ = {PathTable::PackedWord(batch.AtomsFrom(first), end - first), from, to};
  return key == keys_.end() ? Flush(key) : key;
}

void BatchCounter::CountAsTraced(const PathCutter& cutter, CodeIdCache& ids, Position& position) {
  CodeId from = ids.At(position.at).value_or(0);
  if (!from) return;
  PathTable::Key* key = keys_.data();
  const bool awaits_return = !cutter.module_returns().empty();
  auto [index, atom, at] = position;
  for (const size_t addresses = batch.addresses(); index < addresses; ++index) {
    const RuntimeAddress next = batch.address(index);
    const std::optional<CodeId> to = ids.At(next);
    if (!to || (awaits_return && cutter.module_returns().Has(next))) [[unlikely]]
      break;
    const uint32_t end = batch.AtomsBefore(index);
    key = Add(key, std::exchange(from, *to), std::exchange(atom, end), end, *to);
    at = next;
  }
  Flush(key);
  position = {index, atom, at};
}

inline StepGraph::Node BatchCounter::NodeOf(CodeId id) {
  KnownNode& known = known_nodes_[id / 4 % known_nodes_.size()];
  if (known.id != id) [[unlikely]] {
    const CodeIds::IdRange& range = sink_.code_ids.RangeOf(id);
    BlockGraph* blocks = sink_.counts.GraphOf(*range.binary, range.settings);
    known = {id,
             blocks ? sink_.steps.NodeAt(*blocks, range.At(id).InSection()) : StepGraph::kNowhere};
  }
  return known.node;
}

// Done ahead, so that the walk does not wait for memory.
void BatchCounter::FindNodes(CodeIdCache& ids) {
  for (size_t index = 0; index < batch.addresses(); ++index) {
    const std::optional<CodeId> id = ids.At(batch.address(index));
    nodes_[index] = id ? NodeOf(*id) : StepGraph::kNowhere;
  }
}

void BatchCounter::CountInOrder(PathCutter& cutter, CodeIdCache& ids, bool takes_tail,
                                Position& position) {
  CodeId from = ids.At(position.at).value_or(0);
  if (!from) return;
  ReturnStack& stack = sink_.return_stack;
  PathTable::Key* key = keys_.data();
  const bool awaits_return = !cutter.module_returns().empty();
  auto [index, first, at] = position;
  for (StepGraph::Node node = NodeOf(from); index < batch.addresses() + takes_tail;) {
    const uint32_t end = batch.AtomsBefore(index);
    const RuntimeAddress base{at.value - sink_.steps.AddressOf(node)};  // Of its binary.
    const size_t top_at_start = stack.top;
    uint32_t atom = first;
    StepGraph::Step step;
    do {
      step = sink_.steps.StepFrom(node, batch.AtomsFrom(atom));
      stack.PushIf(step.pushed, {base + sink_.steps.AddressOf(step.pushed), step.pushed});
      sink_.steps.Prefetch(step.pushed);
      atom += step.atoms;
      node = step.next;
    } while (node != StepGraph::kNowhere && step.atoms && atom < end);

    // If more atoms follow an indirect branch, the stack predicted it.
    const bool is_predicted = atom < end;
    const bool has_target =
        is_predicted ? !stack.empty() && !step.calls_indirectly : index < batch.addresses();
    const ReturnStack::Entry next =
        is_predicted ? stack.Top() : ReturnStack::Entry{batch.address(index), nodes_[index]};
    const bool is_usual = step.is_indirect && atom <= end && has_target &&
                          !(awaits_return && cutter.module_returns().Has(next.address));
    const std::optional<CodeId> to = is_usual ? ids.At(next.address) : std::nullopt;
    if (!to) [[unlikely]] {
      stack.Rewind(top_at_start);
      break;
    }
    stack.top -= is_predicted;
    index += !is_predicted;
    sink_.steps.Prefetch(nodes_[index + 1]);
    key = Add(key, std::exchange(from, *to), std::exchange(first, atom), atom, *to);
    at = next.address;
    node = next.node ? next.node : NodeOf(*to);
  }
  Flush(key);
  position = {index, first, at};
}

void BatchCounter::NoteTimings(PacketReader& reader, uint64_t origin, const auto& is_due) {
  for (; !timings_.empty() && is_due(timings_[0]); timings_ = timings_.subspan(1)) {
    const PathBatch::Timing& timing = timings_[0];
    JournalWriter& journal = *sink_.journal();
    if (timing.is_timestamp()) {
      journal.NoteTimestamp(origin + timing.atoms, reader.TimestampAt(batch.OffsetOf(timing)));
    } else if (timing.is_marker()) {
      journal.NoteMarker(origin + timing.atoms);
    } else if (sink_.keeps_times()) {
      journal.NoteCycles(origin + timing.atoms, reader.CycleCountAt(batch.OffsetOf(timing)));
    }
  }
}

void BatchCounter::Count(PathCutter& cutter, PacketReader& reader, CodeIdCache& ids,
                         bool has_return_stack) {
  if (has_return_stack) FindNodes(ids);
  const bool takes_tail = has_return_stack && OpenPathStaysHere(reader);
  if (sink_.keeps_order()) timings_ = batch.FindTimings();
  for (Position position;; ++position.address) {
    const size_t first_address = position.address;
    const uint32_t first_atom = position.atom;
    if (const auto start = cutter.BetweenPaths()) {
      const uint64_t origin = cutter.PlaceInFragment() - first_atom;
      position.at = *start;
      if (has_return_stack) {
        CountInOrder(cutter, ids, takes_tail, position);
      } else {
        CountAsTraced(cutter, ids, position);
      }
      if (position.address != first_address) {
        const Packet last = batch.PacketOf(position.address - 1);
        cutter.SkipTo(last.address, last.offset + last.size);
      }
      if (position.atom != first_atom) cutter.MoveTo(position.at);
      NoteTimings(reader, origin, [&](const auto& timing) { return timing.atoms < position.atom; });
    }
    const uint32_t end = batch.AtomsBefore(position.address);
    const bool is_last = position.address == batch.addresses();
    NoteTimings(reader, cutter.PlaceInFragment() - position.atom, [&](const auto& timing) {
      return is_last || batch.OffsetOf(timing) < batch.PacketOf(position.address).offset;
    });
    cutter.ConsumeAtoms(AtomsOf(std::exchange(position.atom, end), end),
                        batch.LastAtomOffset(position.address));
    if (is_last) return;
    cutter.Consume(batch.PacketOf(position.address));
  }
}

}  // namespace etmprof

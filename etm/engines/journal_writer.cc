#include "etm/engines/journal_writer.h"

#include "etm/engines/tally.h"
#include "etm/spaces/traced_binary.h"

namespace etmprof {

void JournalWriter::BeginPiece(const PieceOrder& order, Bytes bytes,
                               std::span<const Deframer::Mark> marks) {
  piece_ = {order};
  bytes_ = bytes;
  marks_ = marks;
}

void JournalWriter::EndPiece() {
  Pause(std::nullopt);
  journal_.Add(std::move(piece_), words_);
  words_.clear();
  first_undated_ = 0;
}

Spot JournalWriter::SpotOf(const TracedBinary* binary, uint64_t address) {
  if (!binary) return {0, address};
  const uint32_t number = binary->index() + 1;
  if (number >= is_noted_.size()) is_noted_.resize(number + 1);
  if (!is_noted_[number]) journal_.NoteBinary(number, binary->label());
  is_noted_[number] = true;
  return {number, address};
}

Spot JournalWriter::SpotOf(CodeId id) {
  const CodeIds::Stretch& stretch = ids_.StretchOf(id);
  return SpotOf(stretch.binary, stretch.InSection(id));
}

void JournalWriter::Arrive(const uint8_t* packet, uint64_t thread, Spot spot) {
  if (is_open_ && (piece_.fragments.back().thread != thread || stopped_at_ == spot)) Pause(spot);
  if (std::exchange(is_open_, true)) return;
  piece_.fragments.push_back(
      {.thread = thread, .start = spot, .position = words_.size(), .losses_before = piece_.losses});
  last_binary_ = spot.binary;
  const int64_t offset = packet - bytes_.data();
  const auto after = std::ranges::upper_bound(marks_, offset, {}, &Deframer::Mark::offset);
  if (after != marks_.begin())
    piece_.fragments.back().place_in_buffer = after[-1].position + (offset - after[-1].offset);
}

void JournalWriter::Pause(std::optional<Spot> at) {
  if (!std::exchange(is_open_, false)) return;
  Fragment& fragment = piece_.fragments.back();
  fragment.words = words_.size() - fragment.position;
  using enum Fragment::End;
  fragment.ending = stopped_at_                  ? kStopped
                    : !at                        ? kUnknown
                    : at->binary == last_binary_ ? kAt
                                                 : kLeft;
  fragment.end = std::exchange(stopped_at_, std::nullopt).value_or(at.value_or(Spot()));
}

void JournalWriter::NoteLoss() {
  Pause(std::nullopt);
  ++piece_.losses;
}

void JournalWriter::NoteTime(uint64_t timestamp) {
  for (; first_undated_ < piece_.fragments.size(); ++first_undated_)
    piece_.fragments[first_undated_].time = timestamp;
}

void JournalWriter::Add(const Passage& passage) {
  if (!is_open_) return;
  stopped_at_ = passage.kind == Passage::Kind::kStop ? std::optional(passage.to) : std::nullopt;
  last_binary_ = passage.binary;
  if (const Journal::Word number = journal_.NumberOf(passage); number == Journal::kSpeltOut) {
    Journal::SpellOut(passage, words_);
  } else {
    words_.push_back(number);
  }
}

// As Tally::AddScratch does, so that the kernel's paths are those that its resolver read.
void JournalWriter::Describe(CodeId start, CodeId next) {
  const Spot from = SpotOf(start);
  scratch_.binary = from.binary;
  scratch_.to = SpotOf(next);
  const bool stays = from.binary == scratch_.to.binary;
  scratch_.path.start = from.address;
  scratch_.path.settings = ids_.StretchOf(start).settings;
  scratch_.path.ending = stays || scratch_.path.atoms.empty() ? Ending::kAddress : Ending::kOutside;
  scratch_.path.next = stays ? scratch_.to.address : 0;
}

void JournalWriter::Add(CodeId start, const Atoms& atoms, CodeId next) {
  scratch_.path.atoms = atoms;
  Describe(start, next);
  Add(scratch_);
}

Journal::Word JournalWriter::NumberOf(const PathTable::Key& key) {
  scratch_.path.atoms.clear();
  if (const auto [bits, size] = PathTable::Unpacked(key.atoms); size)
    scratch_.path.atoms.Append(bits, size);
  AppendAtoms(PathTable::PacketsIn(key.atoms), scratch_.path.atoms);
  Describe(key.start, key.next);
  return journal_.NumberOf(scratch_);
}

void JournalWriter::Add(std::span<const PathTable::Key> keys) {
  if (keys.empty() || !is_open_) return;
  const auto holds = [](const Known& known, const PathTable::Key& key) {
    return ((known.key.atoms ^ key.atoms) | (known.key.start ^ key.start) |
            (known.key.next ^ key.next)) == 0;
  };
  std::array<Known*, PathTable::kMostKeysAtOnce> sets;
  const int shift = 65 - std::countr_zero(known_.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    sets[i] = &known_[2 * (keys[i].Hash() >> shift)];
    __builtin_prefetch(sets[i]);
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    Known* const set = sets[i];
    if (!holds(set[0], keys[i])) [[unlikely]] {
      if (!holds(set[1], keys[i])) set[1] = {keys[i], NumberOf(keys[i])};
      if (set[1].number == Journal::kSpeltOut) {
        set[1] = {};
        Journal::SpellOut(scratch_, words_);
        continue;
      }
      std::swap(set[0], set[1]);
    }
    words_.push_back(set[0].number);
  }
  stopped_at_.reset();
  last_binary_ = SpotOf(keys.back().start).binary;
}

}  // namespace etmprof

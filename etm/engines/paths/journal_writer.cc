#include "etm/engines/paths/journal_writer.h"

#include "recording/traced_binary.h"

namespace etmprof {

void JournalWriter::BeginPiece(const PieceOrder& order, const Job& job,
                               std::span<const Deframer::Mark> marks) {
  piece_ = {order};
  job_ = &job;
  marks_ = marks;
}

void JournalWriter::EndPiece() {
  Pause(std::nullopt);
  if (!marks_.empty())
    piece_.end_in_buffer =
        marks_.back().position + (job_->piece.bytes.size() - marks_.back().offset);
  journal_.Add(std::move(piece_), AsBytes(stored_), timing_);
  stored_.clear();
  trace_bytes_ += job_->piece.bytes.size();
  first_undated_ = 0;
}

CodeAddress JournalWriter::AddressOf(const OwnedAddress& owned) {
  const TracedBinary* const binary = owned.owner.binary;
  if (!binary) return {0, owned.address.value};
  const uint32_t number = binary->index() + 1;
  if (number >= is_noted_.size()) is_noted_.resize(number + 1);
  if (!is_noted_[number]) journal_.NoteBinary(number, binary->label());
  is_noted_[number] = true;
  return {number, owned.InSection()};
}

void JournalWriter::Arrive(int64_t offset, uint64_t thread, CodeAddress place) {
  if (is_open_ && (piece_.fragments.back().thread != thread || stopped_at_ == place)) Pause(place);
  if (std::exchange(is_open_, true)) return;
  piece_.fragments.push_back({.thread = thread, .start = place, .losses_before = piece_.losses});
  last_binary_ = place.binary;
  const auto after = std::ranges::upper_bound(marks_, offset, {}, &Deframer::Mark::offset);
  if (after != marks_.begin())
    piece_.fragments.back().place_in_buffer = after[-1].position + (offset - after[-1].offset);
}

void JournalWriter::Pause(std::optional<CodeAddress> at) {
  if (!std::exchange(is_open_, false)) return;
  Fragment& fragment = piece_.fragments.back();
  // Compressing takes time, so it is done only as far as needed to stay under half of the trace.
  constexpr double kShareOfTrace = 0.48;
  all_words_ += words_.size();
  const double bytes_a_word = 1.0 * (trace_bytes_ + job_->piece.bytes.size()) / (all_words_ + 1);
  Journal::Store(words_, static_cast<size_t>(kShareOfTrace * bytes_a_word * words_.size()),
                 timestamps_, cycles_, fragment, stored_);
  words_.clear();
  timestamps_.clear();
  cycles_.clear();
  atoms_ = time_ = 0;
  marker_.reset();
  using enum Fragment::End;
  fragment.ending = stopped_at_                  ? kStopped
                    : !at                        ? kUnknown
                    : at->binary == last_binary_ ? kAt
                                                 : kLeft;
  fragment.end = std::exchange(stopped_at_, std::nullopt).value_or(at.value_or(CodeAddress()));
}

void JournalWriter::NoteLoss() {
  Pause(std::nullopt);
  ++piece_.losses;
}

void JournalWriter::DateFragments(uint64_t timestamp) {
  for (; first_undated_ < piece_.fragments.size(); ++first_undated_)
    piece_.fragments[first_undated_].time = timestamp;
}

void JournalWriter::MarkTime(uint64_t place, uint64_t timestamp) {
  place = std::exchange(marker_, std::nullopt).value_or(place);
  if (!is_open_ || !timestamp) return;  // Some hardware gives only zeros.
  const Chunk& chunk = job_->chunk;
  const uint64_t time = chunk.clock ? chunk.clock->Nanoseconds(timestamp) : timestamp;
  if (!time_) {
    // A recording can name a clock that its timestamps are not from. Then they miss their chunk.
    constexpr uint64_t kSecond = 1'000'000'000;
    const auto [since, until] = chunk.window;
    timing_.has_timestamps = true;
    timing_.has_unit &= chunk.clock &&
                        time + kSecond > std::max(since.nanoseconds, chunk.clock->start) &&
                        (time < kSecond || time - kSecond < until.nanoseconds);
    if (chunk.clock) timing_.tick = chunk.clock->Tick();
  }
  if (time > time_) timestamps_.Add(place, time - std::exchange(time_, time));
}

// A step of 0 stands for a count that is not known.
void JournalWriter::NoteCycles(uint64_t place, std::optional<uint32_t> cycles) {
  if (!is_open_ || !keeps_times()) return;
  timing_.has_cycles = true;
  cycles_.Add(place, cycles ? *cycles + uint64_t{1} : 0);
}

void JournalWriter::Add(const TraceElement& element) {
  if (!is_open_) return;
  atoms_ += element.atoms();
  stopped_at_ =
      element.kind == TraceElement::Kind::kStop ? std::optional(element.to) : std::nullopt;
  last_binary_ = element.binary;
  if (const Journal::Word number = journal_.NumberOf(element); number == Journal::kSpeltOut) {
    Journal::SpellOut(element, words_);
  } else {
    words_.push_back(number);
  }
}

const TraceElement& JournalWriter::ElementOf(const TracedPath& traced) {
  scratch_.binary = AddressOf(traced.from).binary;
  scratch_.path = traced.path;
  scratch_.to = traced.path.ending == Ending::kGap ? CodeAddress() : AddressOf(traced.to);
  return scratch_;
}

Journal::Word JournalWriter::NumberOf(const PathTable::Key& key) {
  return journal_.NumberOf(ElementOf(path_of_(key)));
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
  for (size_t i = 0; keeps_times() && i < keys.size(); ++i)
    atoms_ += PathTable::Unpacked(keys[i].atoms).second;
  stopped_at_.reset();
  last_binary_ = AddressOf(path_of_(keys.back()).from).binary;
}

}  // namespace etmprof

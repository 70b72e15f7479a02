#include "calls/journal.h"

#include <cstring>

#include "io/compression.h"

namespace etmprof {
namespace {

// An element that is spelt out. Its atoms follow.
struct Spelling {
  uint64_t start, next, to;
  uint32_t binary, to_binary, atoms;
  TraceElement::Kind kind;
  uint8_t settings;
  Ending ending;
  uint8_t unused = 0;
};

void AppendBytes(std::span<const std::byte> bytes, std::vector<Journal::Word>& words) {
  const size_t at = words.size();
  words.resize(at + bytes.size() / sizeof(Journal::Word));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(words).subspan(at)).begin());
}

// The paths that run most are seen early, and so have low numbers. Each word gets 16 bits, of which
// the top one says that the rest of it is in a second list.
constexpr int kLowBits = 15;

void Pack(std::span<const Journal::Word> words, std::string& packed) {
  const size_t first = packed.size();
  packed.resize(first + (sizeof(uint16_t) + sizeof(uint32_t)) * words.size());
  char *lows = &packed[first], *highs = lows + sizeof(uint16_t) * words.size();
  for (const Journal::Word word : words) {
    const uint32_t high = word >> kLowBits;
    const uint16_t low = word % (1 << kLowBits) | (high != 0) << kLowBits;
    std::memcpy(lows, &low, sizeof low);
    std::memcpy(highs, &high, sizeof high);
    lows += sizeof low;
    highs += sizeof high * (high != 0);
  }
  packed.resize(highs - packed.data());
}

// It reads a word past the end.
void Unpack(const uint8_t* lows, std::span<Journal::Word> words) {
  const uint8_t* highs = lows + sizeof(uint16_t) * words.size();
  for (Journal::Word& word : words) {
    const uint32_t low = LoadUnaligned<uint16_t>(lows), has_high = low >> kLowBits;
    word = low % (1 << kLowBits) | (LoadUnaligned<uint32_t>(highs) << kLowBits & -has_high);
    lows += sizeof(uint16_t);
    highs += sizeof(uint32_t) * has_high;
  }
}

}  // namespace

void Journal::Timing::Add(const Timing& other) {
  has_timestamps |= other.has_timestamps;
  has_unit &= other.has_unit;
  tick = std::max(tick, other.tick);
  has_cycles |= other.has_cycles;
  cycle_threshold = std::max(cycle_threshold, other.cycle_threshold);
}

void Journal::Store(std::span<const Word> words, size_t most_bytes, const TimeMarks& timestamps,
                    const TimeMarks& cycles, Fragment& fragment, std::string& stored) {
  constexpr size_t kWorthCompressing = 256;
  fragment.position = stored.size();
  fragment.words = words.size();
  Pack(words, stored);
  fragment.packed_bytes = stored.size() - fragment.position;
  if (fragment.packed_bytes > std::max(most_bytes, kWorthCompressing)) {
    const std::string compressed = CompressQuickly(AsBytes(stored).subspan(fragment.position));
    if (compressed.size() < fragment.packed_bytes)
      stored.replace(fragment.position, fragment.packed_bytes, compressed);
  }
  fragment.stored_bytes = stored.size() - fragment.position;
  fragment.timestamp_bytes = timestamps.bytes().size();
  fragment.cycle_bytes = cycles.bytes().size();
  stored.append(timestamps.bytes()).append(cycles.bytes());
}

void Journal::NoteBinary(uint32_t number, const SectionLabel& label) {
  const std::scoped_lock lock(mutex_);
  binaries_.try_emplace(number, label);
}

Journal::Word Journal::NumberOf(const TraceElement& element) {
  constexpr size_t kMostElements = 300'000, kMostAtoms = 128;
  const std::scoped_lock lock(mutex_);
  traced_.insert(element.binary);
  if (element.path.atoms.size() > kMostAtoms) return kSpeltOut;
  if (const auto known = numbers_.find(&element); known != numbers_.end()) return known->second;
  if (elements_.size() == kMostElements) return kSpeltOut;
  const Word number = elements_.size();
  return numbers_[&elements_.emplace_back(element)] = number;
}

void Journal::Add(Piece piece, Bytes stored, const Timing& timing) {
  const uint64_t position = spool_.Append(std::as_bytes(stored));
  for (Fragment& fragment : piece.fragments) fragment.position += position;
  piece.fragments.shrink_to_fit();
  const std::scoped_lock lock(mutex_);
  pieces_.push_back(std::move(piece));
  timing_.Add(timing);
}

void Journal::SpellOut(const TraceElement& element, std::vector<Word>& words) {
  const auto& [kind, binary, path, to] = element;
  const Spelling spelling{path.start,        path.next, to.address,           binary,     to.binary,
                          path.atoms.size(), kind,      path.settings.bits(), path.ending};
  words.push_back(kSpeltOut);
  AppendBytes(std::as_bytes(std::span(&spelling, 1)), words);
  AppendBytes(std::as_bytes(path.atoms.words()), words);
}

void Journal::Read(const Fragment& fragment, std::vector<Word>& words) const {
  thread_local std::vector<uint8_t> packed, compressed;
  packed.resize(std::max(packed.size(), fragment.packed_bytes + sizeof(Word)));
  const auto room = std::as_writable_bytes(std::span(packed).first(fragment.packed_bytes));
  if (fragment.stored_bytes == fragment.packed_bytes) {
    spool_.Read(fragment.position, room);
  } else {
    compressed.resize(fragment.stored_bytes);
    spool_.Read(fragment.position, std::as_writable_bytes(std::span(compressed)));
    InflateInto(compressed, room);
  }
  words.resize(fragment.words);
  Unpack(packed.data(), words);
}

void Journal::ReadMarks(const Fragment& fragment, std::vector<uint8_t>& marks) const {
  marks.resize(size_t{fragment.timestamp_bytes} + fragment.cycle_bytes);
  spool_.Read(fragment.position + fragment.stored_bytes, std::as_writable_bytes(std::span(marks)));
}

const TraceElement& Journal::ElementAt(std::span<const Word> words, size_t& at,
                                       TraceElement& scratch) const {
  if (const Word number = words[at++]; number != kSpeltOut) return elements_[number];
  const auto take = [&]<class Value>(Value) {
    const auto value = LoadUnaligned<Value>(reinterpret_cast<const uint8_t*>(&words[at]));
    at += sizeof value / sizeof(Word);
    return value;
  };
  const Spelling spelling = take(Spelling());
  scratch.kind = spelling.kind;
  scratch.binary = spelling.binary;
  scratch.to = {spelling.to_binary, spelling.to};
  Path& path = scratch.path;
  path.start = spelling.start;
  path.settings = PathSettings::FromBits(spelling.settings);
  path.ending = spelling.ending;
  path.next = spelling.next;
  path.atoms.clear();
  while (path.atoms.size() < spelling.atoms)
    path.atoms.Append(take(uint64_t()), std::min(64U, spelling.atoms - path.atoms.size()));
  return scratch;
}

}  // namespace etmprof

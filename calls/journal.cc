#include "calls/journal.h"

#include <cstring>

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

}  // namespace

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

void Journal::Add(Piece piece, std::span<const Word> words) {
  const uint64_t position = spool_.Append(std::as_bytes(words));
  for (Fragment& fragment : piece.fragments)
    fragment.position = position + fragment.position * sizeof(Word);
  piece.fragments.shrink_to_fit();
  const std::scoped_lock lock(mutex_);
  pieces_.push_back(std::move(piece));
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
  words.resize(fragment.words);
  spool_.Read(fragment.position, std::as_writable_bytes(std::span(words)));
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

#include "etm/engines/paths/path_sink.h"

#include <functional>

namespace etmprof {

PathSink::PathSink(const CountingPolicy& policy, Journal* journal)
    : counts(policy), table_([this](const PathTable::Key& key, Bytes atom_packets, uint64_t count) {
        if (const TracedPath& traced = PathOf(key, atom_packets); !traced.path.atoms.empty())
          counts.Add(traced, count);
      }) {
  if (!journal) return;
  journal_.emplace(*journal, [this](const PathTable::Key& key) -> const TracedPath& {
    return PathOf(key, PathTable::PacketsIn(key.atoms));
  });
}

const TracedPath& PathSink::Between(CodeId start, CodeId next) {
  const CodeIds::IdRange& range = code_ids.RangeOf(start);
  scratch_.from = range.At(start);
  scratch_.path.settings = range.settings;
  scratch_.EndAt(Ending::kAddress, code_ids.RangeOf(next).At(next));
  return scratch_;
}

const TracedPath& PathSink::PathOf(const PathTable::Key& key, Bytes atom_packets) {
  Atoms& atoms = scratch_.path.atoms;
  atoms.clear();
  if (const auto [bits, size] = PathTable::Unpacked(key.atoms); size) atoms.Append(bits, size);
  AppendAtoms(atom_packets, atoms);
  return Between(key.start, key.next);
}

void PathSink::Add(CodeId start, const Atoms& atoms, CodeId next) {
  scratch_.path.atoms = atoms;
  Add(Between(start, next));
}

void PathSink::Add(const TracedPath& traced) {
  AddUncounted(traced);
  counts.Add(traced, 1);
}

// Where it is not known whose code ran, nor is what it called.
void PathSink::AddUncounted(const TracedPath& traced) {
  if (!traced.has_known_owner()) return AddUnknown();
  if (journal_) journal_->Add(traced);
}

void PathSink::AddUnknown() {
  if (journal_) journal_->Add(TraceElement{TraceElement::Kind::kLost});
}

void PathSink::Arrive(size_t offset, Locator& locator, const OwnedAddress& at) {
  if (journal_)
    journal_->Arrive(offset, locator.CurrentThread().value_or(Fragment::kNoThread),
                     journal_->AddressOf(at));
}

void PathSink::Stop(const OwnedAddress& at) {
  if (journal_)
    journal_->Add(TraceElement{.kind = TraceElement::Kind::kStop, .to = journal_->AddressOf(at)});
}

void PathSink::Pause(const std::optional<OwnedAddress>& at) {
  if (journal_) journal_->Pause(at ? std::optional(journal_->AddressOf(*at)) : std::nullopt);
}

void PathSink::NoteLoss() {
  if (journal_) journal_->NoteLoss();
}

void PathSink::BeginPiece(const PieceOrder& order, const Job& job,
                          std::span<const Deframer::Mark> marks) {
  if (journal_) journal_->BeginPiece(order, job, marks);
}

void PathSink::EndPiece() {
  if (journal_) journal_->EndPiece();
}

BranchList PathSink::Finish() {
  table_.Drain();
  return counts.Finish();
}

}  // namespace etmprof

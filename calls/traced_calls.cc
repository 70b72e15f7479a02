#include "calls/traced_calls.h"

#include <algorithm>

#include "calls/call_replayer.h"
#include "io/error.h"

namespace etmprof {

namespace {

uint64_t WordsIn(const Journal& journal) {
  uint64_t words = 0;
  for (const Journal::Piece& piece : journal.pieces()) {
    for (const Fragment& fragment : piece.fragments) words += fragment.words;
  }
  return words;
}

// Each thread's come in the order in which they ran.
std::vector<Chain> ChainsInOrder(const Journal& journal) {
  absl::flat_hash_map<const Fragment*, size_t> ranks;
  for (const Fragment* fragment : FragmentsInOrder(journal)) ranks.emplace(fragment, ranks.size());
  std::vector<Chain> chains = ChainsOf(journal);
  std::ranges::sort(chains, {}, [&](const Chain& chain) { return ranks[chain[0].fragment]; });
  return chains;
}

}  // namespace

TracedCalls::TracedCalls(BinaryFinder& finder) : finder_(finder) {}

TracedCalls::~TracedCalls() = default;

void TracedCalls::Add(std::unique_ptr<Journal> journal, KernelReadings kernel, Opening opening,
                      bool is_cut) {
  constexpr size_t kMostRecordings = 256;  // Each holds a file open.
  if (journal->pieces().empty()) return;
  const auto copy = std::ranges::find_if(recordings_, [&](const Kept& kept) {
    return (is_cut || kept.is_cut) && kept.opening.Matches(opening);
  });
  if (copy != recordings_.end()) {
    if (WordsIn(*copy->journal) >= WordsIn(*journal)) return;
    recordings_.erase(copy);
  }
  if (recordings_.size() == kMostRecordings)
    throw Fatal("calls are followed in at most {} recordings at once. Give fewer", kMostRecordings);
  std::vector<Chain> chains = ChainsInOrder(*journal);
  recordings_.push_back(
      {std::move(journal), std::move(kernel), opening, is_cut, std::move(chains)});
}

void TracedCalls::Replay(CallListener& listener) {
  if (recordings_.empty())
    throw Error("no input has calls in order. They come from recordings of ETMv4 or ETE trace");
  uint32_t chains = 0;
  for (uint32_t number = 0; number < recordings_.size(); ++number) {
    const Kept& kept = recordings_[number];
    for (const Chain& chain : kept.chains) {
      if (!listener.OnChain({number, chains++, chain[0].fragment->thread, chain[0].stream}))
        continue;
      if (std::exchange(replayed_, &kept) != &kept)
        replayer_ = std::make_unique<CallReplayer>(*kept.journal, finder_, kept.kernel, functions_);
      replayer_->Replay(chain, listener);
    }
  }
}

bool TracedCalls::Has(Unit unit) const {
  return std::ranges::all_of(recordings_, [&](const Kept& kept) {
    const Journal::Timing& timing = kept.journal->timing();
    return unit == kInstructions ||
           (unit == kCycles ? timing.has_cycles : timing.has_nanoseconds());
  });
}

uint64_t TracedCalls::LeastStep(Unit unit) const {
  uint64_t step = 1;
  for (const Kept& kept : recordings_) {
    const Journal::Timing& timing = kept.journal->timing();
    if (unit != kInstructions)
      step = std::max(step, unit == kCycles ? timing.cycle_threshold : timing.tick);
  }
  return step;
}

std::string TracedCalls::MissingUnits() const {
  if (Has(kNanoseconds)) return "";
  const bool lacks_unit = std::ranges::all_of(
      recordings_, [](const Kept& kept) { return kept.journal->timing().has_timestamps; });
  const std::string problem = lacks_unit ? "The timestamps have no unit that can be trusted"
                                         : "The trace has no timestamps";
  return problem + (Has(kCycles) ? ", so there are no times." : ", and there are no cycle counts.");
}

}  // namespace etmprof

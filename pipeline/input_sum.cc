#include "pipeline/input_sum.h"

#include <algorithm>

#include "branchlist/graded_losses.h"
#include "io/error.h"
#include "io/file_id.h"

namespace etmprof {
namespace {

bool HasSeveralRecordings(const Decoded& list, const Holdings& holdings) {
  const auto is_sum = [](const Section& section) { return section.recordings > 1; };
  return holdings.recordings->size() + list.cuts.size() > 1 || list.list.totals.recordings > 1 ||
         std::ranges::any_of(list.list.sections(), is_sum);
}

// Some trace cannot be stored without its binary. The sum does not claim that part of the
// recording, so merging it again with the binary adds it. Until then, its loss counts only once.
void LeaveForLater(BranchList& recording, const Duplicates::Verdict& verdict,
                   HeldPart::Builds& taken) {
  recording.RemoveIf([&](const Section& section) {
    if (!section.losses[Loss::kNeedsBinary] || !section.ranges.empty()) return false;
    taken.keys.insert(BuildKey(section.label));
    return verdict.AreTotalsHeld();
  });
}

}  // namespace

InputSum::InputSum(const Plan& plan, const ListStore& store, Stages& stages,
                   const Observer& observer)
    : plan_(plan),
      request_(plan.request),
      store_(store),
      stages_(stages),
      observer_(observer),
      duplicates_(plan.request),
      pool_(plan.request.threads) {}

InputSum::Result InputSum::Run(std::span<const NamedInput> inputs, std::vector<OpenedInput> first) {
  if (inputs.size() == 1 && !request_.is_partial) only_path_ = inputs[0].path;
  for (auto& [input, weight] : first) Dispatch(std::move(input), weight);
  for (size_t i = 0; i < inputs.size(); ++i) {
    observer_.on_inputs_opened(i, inputs.size());
    OpenInputs(
        inputs[i].path, [&](Input input) { Dispatch(std::move(input), inputs[i].weight); },
        [&](const std::string& name) { counts_.passed_over.push_back(name); });
  }
  SettleCuts();
  counts_.duplicates -= std::min(counts_.duplicates, first.size());
  has_news_ |=
      !std::ranges::all_of(new_cuts_, std::bind_front(&CutRecordings::WasReplaced, &cuts_));
  std::ranges::sort(counts_.skipped);

  StoredList sum{sum_.Take(), duplicates_.held().Finish(), cuts_.Take()};
  sum.counts.Add(stages_.TakeBacklog());
  sum.holdings.is_normalized |= request_.normalizes;
  return {std::move(sum), std::move(counts_), has_news_};
}

void InputSum::Dispatch(Input input, Weight weight) {
  Offer offer{std::move(input), weight};
  offer.is_rolling = plan_.writes_list() && store_.Holds(offer.input.path);
  offer.own.is_filtered = IsFiltered(offer);
  try {
    // A recording that is alone, and is not stored, is not worth a pass over its bytes.
    if (offer.input.path != only_path_ || IsBranchList(offer.input) ||
        plan_.writes == Plan::Writes::kBranchList || !request_.digests_to_skip.empty())
      offer.identity = duplicates_.IdentityOf(offer.input);
  } catch (const Error& error) {
    return Skip(offer, offer.input.path, error);
  }

  constexpr size_t kManyRecordings = 4096;
  const auto& holdings = offer.identity.holdings;
  const bool is_read_alone =
      offer.identity.has_cuts || !holdings ||
      (holdings->recordings->size() > kManyRecordings && !holdings->folder_id);
  if (is_read_alone) Await();
  while (!is_read_alone && !duplicates_.StartReading(*holdings)) Await();

  if ((!offer.is_rolling && duplicates_.IsSkipped(offer.input, offer.identity)) || Judge(offer)) {
    const std::scoped_lock lock(mutex_);
    ++counts_.duplicates;
  } else if (is_read_alone || !IsBranchList(offer.input)) {
    Add(std::move(offer));
  } else {
    pool_.Submit([this, offer = std::move(offer)](size_t) { Add(offer); });
  }
}

// A filter chooses among what is added to a rolling list. Only on that list alone does it prune.
bool InputSum::IsFiltered(const Offer& offer) const {
  if (!request_.has_filter()) return false;
  if (!offer.is_rolling) return true;
  if (request_.Arguments().size() != 1 || !store_.Holds(request_.Arguments()[0].path)) return false;
  observer_.on_warning(
      fmt::format("{} is the only input, so the binaries that do not match are removed from it",
                  offer.input.path.string()));
  return true;
}

bool InputSum::Judge(Offer& offer) {
  if (!offer.identity.holdings) return false;
  Holdings& holdings = *offer.identity.holdings;
  for (Holdings::Group& group : holdings.groups) {
    if (offer.own.is_filtered) group.part.Keep(stages_.filter().choice());
    if (!offer.identity.digest || offer.is_rolling) group.freshness.Age(offer.weight);
  }
  offer.verdict = duplicates_.VerdictOn(holdings, !offer.is_rolling);
  // An upload that is still there must not be forgotten.
  if (offer.verdict.with_sum.IsWhole()) duplicates_.Remember(holdings);
  return offer.verdict.IsWhole() && !offer.identity.has_cuts;
}

void InputSum::Await() {
  pool_.Finish();
  duplicates_.NoneIsBeingRead();
}

void InputSum::Add(Offer offer) {
  const std::string name = offer.input.path;
  const bool is_one_of_several_recordings = name != only_path_ && !IsBranchList(offer.input);
  std::optional<StoredList> list;
  try {
    list = Read(offer);
  } catch (const Error& error) {
    return Skip(offer, name, error);
  } catch (const PartialOverlap& overlap) {
    if (!overlap.input.empty()) throw;  // That of a list which was read meanwhile.
    throw PartialOverlap(name, overlap);
  }
  if (!list) {
    const std::scoped_lock lock(mutex_);
    ++counts_.duplicates;
    return;
  }

  if (is_one_of_several_recordings)
    WarnOfLargeLosses(name, list->cuts.empty() ? list->counts : list->cuts[0].counts);
  const bool had_counts = list->counts.HasCounts();
  const bool is_new = (list->cuts.empty() || !list->holdings.recordings->empty()) &&
                      !offer.verdict.IsWhole() && (had_counts || list->counts.totals != Totals());
  Weigh(*list, offer);
  const bool is_emptied = had_counts && !list->counts.HasCounts();
  if (!offer.verdict.with_skipped.IsWhole()) duplicates_.Remember(list->holdings);
  sum_.Add(std::move(list->counts));
  if (!list->cuts.empty()) AddCuts(std::move(list->cuts), offer);
  WatchSize();

  const std::scoped_lock lock(mutex_);
  ++counts_.read;
  counts_.emptied_by_weight += is_emptied;
  has_news_ |= is_new && !offer.is_rolling;
}

std::optional<StoredList> InputSum::Read(Offer& offer) {
  const auto digester = offer.input.file ? offer.input.file->digester() : nullptr;
  uint64_t size =
      offer.input.file && !digester ? InputFile(*offer.input.file).ReadToEnd().view.size() : 0;
  Decoded decoded = stages_.Decode(offer.input, offer.own.is_filtered);

  Duplicates::Identity& identity = offer.identity;
  if (digester) std::tie(identity.digest, size) = std::pair(digester->Finish(), digester->size());
  const uint64_t id = identity.digest ? RecordingIdOf(*identity.digest) : 0;
  if (decoded.is_recording && decoded.list.totals.losses[Loss::kCutRecording]) {
    const Opening opening = decoded.opening;
    offer.own.is_kept_apart = true;
    return StoredList{
        .cuts = {{id, opening, size, {}, stages_.Run(std::move(decoded), offer.own)}}};
  }
  if (decoded.is_recording || !identity.holdings) {  // Only now is it known by its opening.
    Await();
    identity.holdings = Holdings::Of(id, decoded.opening);
    if (Judge(offer)) return std::nullopt;
  }

  const bool is_recording = decoded.is_recording;
  StoredList list{.holdings = *identity.holdings};
  InputPlan own = offer.own;
  own.is_sum =
      !decoded.is_recording && (offer.is_rolling || HasSeveralRecordings(decoded, list.holdings));
  own.is_kept_apart = true;
  for (CutRecording& cut : std::exchange(decoded.cuts, {})) {
    cut.counts = stages_.Run({std::move(cut.counts)}, own);
    cut.freshness.Age(offer.weight);
    list.cuts.push_back(std::move(cut));
  }

  own.is_kept_apart = false;
  // The sum must not claim what --skip-digests leaves out of it.
  HeldPart::Builds taken;
  own.is_held = [&](const SectionLabel& label) {
    if (offer.verdict.with_skipped.IsHeld(label)) taken.keys.insert(BuildKey(label));
    return offer.verdict.IsHeld(label);
  };
  if (offer.verdict.with_skipped.AreTotalsHeld()) taken.keys.insert(HeldPart::Builds::kTotals);
  if (offer.verdict.AreTotalsHeld()) decoded.list.totals = {};
  if (!offer.verdict.IsWhole()) list.counts = stages_.Run(std::move(decoded), own);
  if (is_recording) LeaveForLater(list.counts, offer.verdict, taken);
  for (Holdings::Group& group : list.holdings.groups) group.part.Keep(taken);
  return list;
}

// A rolling list, and one that was normalised before, are not one device's.
void InputSum::Weigh(StoredList& list, const Offer& offer) {
  const std::vector<BranchList*> parts = list.Parts();
  if (request_.normalizes && !offer.is_rolling && !list.holdings.is_normalized)
    Normalize(parts, offer.input.parts_of_device);
  for (BranchList* part : parts) Scale(*part, offer.weight);
}

// An input that has these is read alone, so nothing else touches them.
void InputSum::AddCuts(std::vector<CutRecording> cuts, const Offer& offer) {
  for (CutRecording& cut : cuts) {
    const uint64_t id = cut.id;
    if (!offer.is_rolling && duplicates_.VerdictOn(Holdings::Of(id), true).with_skipped.IsWhole())
      continue;
    if (request_.keeps_duplicates && !offer.is_rolling) {
      sum_.Add(std::move(cut.counts));
      has_news_ = true;
    } else if (cuts_.Add(std::move(cut)) && !offer.is_rolling) {
      new_cuts_.push_back(id);
    }
  }
  if (cuts_.IsCrowded()) SettleCuts();
}

void InputSum::SettleCuts() {
  Await();
  sum_.Add(cuts_.Settle(duplicates_.held()));
}

void InputSum::Skip(const Offer& offer, const std::string& name, const Error& error) {
  if (request_.demands.every_input || name == only_path_)
    throw Error("{}: {}", name == "-" ? "the piped input" : name, error.what());
  if (offer.is_rolling)
    throw Error("{}: {}. It is also the output, so it cannot be skipped", name, error.what());
  const std::scoped_lock lock(mutex_);
  const bool is_first_merge = name == request_.output && !FileId::Of(name);
  const std::string cause =
      is_first_merge ? "it does not exist yet, so a new list is started" : error.what();
  observer_.on_warning(fmt::format("skipped {}: {}", name, cause));
  counts_.skipped.push_back({name, cause});
}

// The sum's own share would hide one recording's.
void InputSum::WarnOfLargeLosses(const std::string& name, const BranchList& list) const {
  for (const auto& [cause, count, share] : GradedLosses(list)) {
    if (share)
      observer_.on_warning(fmt::format("{} lost {:.0f}% of its trace ({}). {}", name, 100 * *share,
                                       cause.name, cause.advice));
  }
}

void InputSum::WatchSize() {
  constexpr size_t kMany = 500'000, kMost = 50'000'000;
  if (sum_.context_rows() > kMost) {
    throw Error(
        "the calling contexts pass the limit of 50 million rows. Merge the inputs in parts, each "
        "of which is "
        "cut to size, and then merge those");
  }
  if (sum_.path_rows() > kMost) {
    throw Error(
        "the unresolved paths pass the limit of 50 million. Add their binaries with --symdir, or "
        "leave them out with --binary");
  }
  if (sum_.path_rows() <= kMany) return;
  std::call_once(warned_of_paths_, [this] {
    observer_.on_warning(
        "over 500,000 unresolved paths are held, and they grow with every device. Add their "
        "binaries with --symdir, and they shrink to the size of the code");
  });
}

}  // namespace etmprof

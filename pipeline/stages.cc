#include "pipeline/stages.h"

#include <fmt/format.h>

#include <algorithm>

#include "branchlist/graded_losses.h"
#include "calls/context_counts.h"
#include "calls/first_runs.h"
#include "io/worker_pool.h"
#include "pipeline/read_options.h"
#include "resolve/wrong_code.h"
#include "spe/estimate.h"

namespace etmprof {

// Resolving each input on its way in keeps the sum small, and finds the one that has wrong code.
BranchList Stages::Run(Decoded input, const InputPlan& own) {
  BranchList other_builds = TakeOtherBuilds(input, own);
  Identify(input);
  ResolveKernel(input, own);
  Select(input.list, own);
  ResolveUser(input, own);
  FollowCalls(input);

  Select(other_builds, own);
  input.list.Add(std::move(other_builds));
  LoseUnresolvedPaths(input.list);
  return std::move(input.list);
}

Decoded Stages::Decode(Input input, bool is_filtered) {
  const Request& request = plan_.request;
  const bool is_recording = !IsBranchList(input);
  if (request.keeps_first_runs && !is_recording)
    throw Error("a branch list does not say what ran first. Give the recordings");
  if (request.keeps_calls && !is_recording)
    throw Error("a branch list has totals, and not each call. Give the recordings");
  const bool keeps_order = is_recording && request.keeps_order();
  auto journal = keeps_order ? std::make_unique<Journal>(request.keeps_calls) : nullptr;

  ReadOptions options = OptionsFor(input);
  options.decode.journal = journal.get();
  // Stacks pass through binaries that are not wanted.
  if (!is_filtered || keeps_order) options.decode.wanted = AnySection;
  Decoded decoded = ReadInput(std::move(input), options);
  decoded.journal = std::move(journal);
  return decoded;
}

// A binary with no build id is found by its name, and by now that may be a later build's. In a sum,
// such a section then goes on waiting for its own.
BranchList Stages::TakeOtherBuilds(Decoded& input, const InputPlan& own) {
  BranchList others;
  if (!own.is_sum || !plan_.resolves) return others;
  std::map<std::string, BranchList> by_name;  // A kernel and its modules go together.
  for (const Section& section : input.list.sections()) {
    const SectionLabel& label = section.label;
    if (label.build_id.empty() && label.kind != AddressKind::kRaw &&
        (IsWholeApk(label) ? finder_.FindApk(label.path).apk != nullptr
                           : finder_.Find(label.name()).code != nullptr))
      by_name[label.role == Role::kUser ? label.path : ""].Add(section);
  }
  for (auto& [name, namesakes] : by_name) {
    if (!Fits(namesakes)) others.Add(std::move(namesakes));
  }
  input.list.RemoveIf([&](const Section& section) { return others.Find(section.label); });
  return others;
}

// Two builds share much of their code, so the usual allowance for damage would let many pass.
bool Stages::Fits(BranchList namesakes) {
  constexpr uint64_t kPathsForEachMismatch = 1000;
  const InputPlan trial{.is_filtered = false, .is_kept_apart = true};
  const uint64_t mismatches_before = namesakes.TotalLosses()[Loss::kMismatch];
  const bool is_kernel = namesakes.sections().front().label.role != Role::kUser;
  Decoded input{std::move(namesakes)};
  try {
    Identify(input);
    ResolveKernel(input, trial);
    ResolveUser(input, trial);
  } catch (const Error&) {
    return false;
  }
  const uint64_t mismatches = input.list.TotalLosses()[Loss::kMismatch] - mismatches_before;
  return is_kernel || mismatches <= PathsIn(input.list) / kPathsForEachMismatch;
}

void Stages::Identify(Decoded& input) {
  for (Section& section : identifier_.Identify(input.list.TakeSections()))
    input.list.Add(std::move(section));
}

void Stages::ResolveKernel(Decoded& input, const InputPlan& own) {
  if (!plan_.resolves) return;
  const SectionFilter wanted = WantedBy(own);
  auto [sections, readings] = kernel_.Resolve(input.list.TakeSections(), input.kernel_copy,
                                              {.wanted = wanted,
                                               .trusts_build_ids = TrustsBuildIds(own),
                                               .keeps_readings = input.journal != nullptr});
  for (Section& section : sections) input.list.Add(std::move(section));
  input.kernel_readings = std::move(readings);
  CountDroppedModules(input.list, wanted);
}

// A module's paths run on into the kernel, which lacks that much if they are dropped unresolved.
void Stages::CountDroppedModules(BranchList& list, const SectionFilter& wanted) const {
  if (std::ranges::none_of(list.sections(), [&](const Section& section) {
        return section.label.role == Role::kKernel && wanted(section.label);
      }))
    return;
  std::vector<std::string> names;
  for (const Section& section : list.sections()) {
    if (section.label.role != Role::kModule || section.paths.empty() || wanted(section.label))
      continue;
    list.totals.losses.Add(Loss::kLeftCode, Sum(section.paths));
    names.push_back(section.label.path);
  }
  if (!names.empty())
    observer_.on_warning(
        fmt::format("what {} called in the kernel is not counted. Add them with --symdir, or keep "
                    "their paths with --binary 'vmlinux|\\.ko'",
                    fmt::join(names, ", ")));
}

void Stages::Select(BranchList& list, const InputPlan& own) {
  const SectionFilter wanted = WantedBy(own);
  list.RemoveIf([&](const Section& section) { return !wanted(section.label); });
  if (own.is_filtered && list.HasCounts()) has_filter_matched_ = true;
  list.RemoveIf([&](const Section& section) { return own.is_held(section.label); });
}

void Stages::ResolveUser(Decoded& input, const InputPlan& own) {
  if (input.is_recording) RequireRightCode(input.list, finder_);
  if (!plan_.resolves) return;
  input.list = resolver_.Resolve(std::move(input.list), {.is_summed_at_once = !own.is_kept_apart,
                                                         .trusts_build_ids = TrustsBuildIds(own)});
}

void Stages::FollowCalls(Decoded& input) {
  if (!input.journal) return;
  const Request& request = plan_.request;
  std::vector<Section> found;
  if (request.keeps_stacks)
    found = CountContexts(*input.journal, finder_, input.kernel_readings, request.threads);
  if (request.keeps_first_runs)
    found = FindFirstRuns(*input.journal, finder_, input.kernel_readings);
  for (Section& section : found) {
    if (input.list.Find(section.label)) input.list.Add(std::move(section));
  }
  if (request.keeps_calls)
    calls_.Add(std::move(input.journal), std::move(input.kernel_readings), input.opening,
               input.list.totals.losses[Loss::kCutRecording]);
}

void Stages::EstimateFromSamples(BranchList& sum) {
  WorkerPool pool(plan_.request.threads);
  for (Section& section : sum.sections()) {
    if (!section.HasOwnSamples()) continue;
    const auto& file = finder_.Find(section.label.name()).code;
    if (file && section.label.kind == AddressKind::kFileOffset) {
      pool.Submit([&](size_t) { EstimateCounts(section, file->CodeByOffset()); });
      continue;
    }
    const uint64_t lost = Sum(std::exchange(section.sampled, {}));
    section.losses.Add(Loss::kMissingBinary, lost);
    section.fitting_paths -= std::min(section.fitting_paths, lost);
  }
  pool.Finish();
}

void Stages::LoseUnresolvedPaths(BranchList& list) const {
  if (plan_.keeps_unresolved_paths) return;
  for (Section& section : list.sections())
    section.losses.Add(Loss::kMissingBinary, Sum(std::exchange(section.paths, {})));
}

bool Stages::TrustsBuildIds(const InputPlan& own) const {
  return own.is_sum && !plan_.request.search.allows_other_build;
}

SectionFilter Stages::WantedBy(const InputPlan& own) {
  if (!own.is_filtered) return AnySection;
  return std::bind_front(&BinaryFilter::Wants, &filter_);
}

void Stages::List(Input input, const Listing& listing) {
  ReadOptions options = OptionsFor(input);
  options.decode.threads = 1;
  options.decode.piece_size = SIZE_MAX / 2;
  options.decode.listing = &listing;
  options.decode.on_progress = DecodeOptions().on_progress;
  options.on_warning = nullptr;
  ReadInput(std::move(input), options);
}

Stages::Stages(const Plan& plan, OverwriteGuard& guard, const Observer& observer)
    : plan_(plan),
      observer_(observer),
      finder_(SearchOptions(plan.request, observer)),
      filter_(plan.request, finder_),
      identifier_(finder_, observer.on_warning),
      kernel_(finder_, observer.on_warning),
      resolver_(finder_, plan.request.weighted_inputs.empty() && !plan.request.normalizes,
                observer.on_warning),
      read_options_(MakeReadOptions(guard)) {
  guard.NoteBinariesOf(finder_);
}

ReadOptions Stages::MakeReadOptions(OverwriteGuard& guard) {
  // The kernel is resolved, and an APK may be split, only after decoding.
  const auto keeps_paths = [this](const SectionLabel& label) {
    return plan_.keeps_unresolved_paths || label.role != Role::kUser ||
           (IsWholeApk(label) && finder_.FindApk(label.path).apk);
  };
  const auto find_apk = [this](const std::string& path) {
    const ApkMatch& match = finder_.FindApk(path);
    return match.is_certain ? match.apk : nullptr;
  };
  const auto find_file = [this](const SectionLabel& label) {
    const bool is_needed = plan_.request.keeps_order() || filter_.MayWant(label);
    return is_needed ? finder_.Find(label.name()).code.get() : nullptr;
  };
  ReadOptions options{.decode = {.wanted = std::bind_front(&BinaryFilter::MayWant, &filter_),
                                 .engine = plan_.request.engine,
                                 .threads = plan_.request.threads,
                                 .keeps_paths = keeps_paths,
                                 .on_progress = observer_.on_decoded},
                      .processes = ProcessFilterOf(plan_.request),
                      .weighs_samples = plan_.request.weighs_samples,
                      .find_apk = find_apk,
                      .find_file = find_file,
                      .on_read = std::bind_front(&OverwriteGuard::NoteRead, &guard),
                      .bare = BareTraceOf(plan_.request)};
  if (plan_.resolves) options.decode.find_code = std::bind_front(FindCode, std::ref(finder_));
  return options;
}

ReadOptions Stages::OptionsFor(const Input& input) const {
  ReadOptions options = read_options_;
  options.on_warning = [this, name = input.path.string()](const std::string& warning) {
    observer_.on_warning(name + ": " + warning);
  };
  options.on_bad_part = [this, warn = options.on_warning](const std::string& problem) {
    if (plan_.request.demands.every_input) throw Error("{}", problem);
    warn(problem + ". The rest of it is read");
  };
  return options;
}

}  // namespace etmprof

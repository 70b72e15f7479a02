#include "pipeline/pipeline.h"

#include <fmt/ranges.h>

#include <functional>

#include "pipeline/checks.h"
#include "pipeline/input_sum.h"
#include "pipeline/read_options.h"
#include "resolve/stacks/replay.h"
#include "resolve/wrong_code.h"

namespace etmprof {
namespace {

BranchList Filter(std::vector<Section> sections, const Ledger& ledger,
                  const SectionFilter& wanted) {
  BranchList list;
  list.ledger = ledger;
  for (Section& section : sections) {
    if (wanted(section.label)) list.Add(std::move(section));
  }
  return list;
}

// A module's paths run on into the kernel, which lacks that much if they are dropped unresolved.
void CountDroppedModules(const std::vector<Section>& sections, const SectionFilter& wanted,
                         Ledger& ledger, const Observer& observer) {
  if (std::ranges::none_of(sections, [&](const Section& section) {
        return section.label.role == Role::kKernel && wanted(section.label);
      }))
    return;
  std::vector<std::string> names;
  for (const Section& section : sections) {
    if (section.label.role != Role::kModule || section.paths.empty() || wanted(section.label))
      continue;
    ledger.losses.Add(Loss::kLeftCode, Sum(section.paths));
    names.push_back(section.label.path);
  }
  if (!names.empty())
    observer.on_warning(
        fmt::format("what {} called in the kernel is not counted. Add them with --symdir, or keep "
                    "their paths with --binary 'vmlinux|\\.ko'",
                    fmt::join(names, ", ")));
}

void SumBuilds(BranchList& list, BinaryFinder& finder) {
  for (Section& section : list.TakeSections()) {
    if (const auto& file = finder.Find(section.label.name()).code)
      section.label.build_id = file->build_id();
    list.Add(std::move(section));
  }
}

void CutContexts(BranchList& list) {
  for (Section& section : list.TakeSections()) {
    section.contexts.Cut(Contexts::kMostRows);
    list.Add(std::move(section));
  }
}

BranchList LosePaths(BranchList list) {
  for (Section& section : list.TakeSections()) {
    section.losses.Add(Loss::kMissingBinary, Sum(std::exchange(section.paths, {})));
    list.Add(std::move(section));
  }
  return list;
}

}  // namespace

// The stages of one input. Resolving each on its way in keeps the sum small, and finds the one that
// has wrong code. InputSum opens it before these, and weighs and adds it after them.
BranchList Pipeline::ReadOne(Input input) {
  const bool is_recording = !IsBranchList(input), is_filtered = IsFiltered(input),
             resolves = output_ != Output::kSimpleperfList;
  ReadOptions options = read_options_;
  if (!is_filtered) options.decode.wanted = AnySection;
  const auto wanted = [&](const SectionLabel& label) {
    return !is_filtered || filter_.Wants(label);
  };

  options.on_bad_part = std::bind_front(&Pipeline::ReportBadPart, this, input.path.string());
  options.on_warning = [this, name = input.path.string()](const std::string& warning) {
    observer_.on_warning(name + ": " + warning);
  };
  CopiedText kcore;
  options.on_copy = [&](const Code& code, CopiedText::Mapping mapping) {
    kcore.code = code;
    kcore.mappings.push_back(std::move(mapping));
  };

  if (request_.keeps_first_runs && !is_recording)
    throw Error("a branch list does not say what ran first. Give the recordings");
  std::optional<Journal> journal;
  if (is_recording && (request_.keeps_stacks || request_.keeps_first_runs)) {
    options.decode.journal = &journal.emplace();
    options.decode.wanted = AnySection;  // Stacks pass through the others.
  }
  KernelReadings readings;

  BranchList list = ReadInput(std::move(input), options);
  std::vector<Section> sections = identifier_.Identify(list.TakeSections());
  if (resolves)
    sections = kernel_.Resolve(std::move(sections), kcore, wanted, journal ? &readings : nullptr);
  if (resolves) CountDroppedModules(sections, wanted, list.ledger, observer_);
  list = Filter(std::move(sections), list.ledger, wanted);
  if (is_filtered && list.HasCounts()) has_filter_matched_ = true;
  if (is_recording) RequireRightCode(list, finder_);
  if (resolves) list = resolver_.Resolve(std::move(list));
  if (journal) AddOrder(*journal, readings, list);
  return output_ == Output::kOther ? LosePaths(std::move(list)) : std::move(list);
}

void Pipeline::AddOrder(const Journal& journal, const KernelReadings& readings, BranchList& list) {
  const auto replay = request_.keeps_first_runs ? FindFirstRuns : CountContexts;
  for (Section& section : replay(journal, finder_, readings)) {
    if (list.sections().contains(section)) list.Add(std::move(section));
  }
}

BranchList Pipeline::Sum() {
  BranchList sum =
      InputSum(request_, destinations_, std::bind_front(&Pipeline::ReadOne, this), observer_)
          .Run(input_counts_);
  sum.Add(resolver_.TakeBacklog());
  if (request_.sums_builds) SumBuilds(sum, finder_);
  CutContexts(sum);
  if (!request_.is_partial) RequireInputs(input_counts_);
  observer_.on_sum(sum, input_counts_);
  if (request_.demands.declared_builds) RequireDeclaredBuilds(sum, finder_);
  ReportMisfits(sum, finder_, observer_);
  // Such trace needed the code that was withheld, and the writer has the right words for that.
  const bool was_withheld =
      output_ == Output::kSimpleperfList && sum.TotalLosses()[Loss::kNeedsBinary];
  if (!request_.is_partial && !was_withheld) RequireTrace(sum, input_counts_, request_, filter_);
  // A stored list's own counts would hide that nothing was added to it.
  if (const std::string why = filter_.WhyNothingIsLeft();
      !why.empty() && !has_filter_matched_ && !request_.is_partial && !was_withheld)
    observer_.on_warning("nothing was added: " + why);
  if (request_.keeps_stacks && !request_.is_partial) ReportMissingStacks(sum, request_, observer_);
  if (output_ == Output::kBranchList)
    ReportMissingBinaries(sum, request_, filter_, finder_, observer_);
  return sum;
}

void Pipeline::ReportBadPart(const std::string& input, const std::string& problem) const {
  if (request_.demands.every_input) throw Error("{}", problem);
  observer_.on_warning(fmt::format("{}: {}. The rest of it is read", input, problem));
}

// A filter chooses among what is added to a stored list. Only on that list alone does it prune.
bool Pipeline::IsFiltered(const Input& input) const {
  if (!request_.has_filter()) return false;
  if (!destinations_.Replaces(input.path)) return true;
  if (request_.Arguments().size() != 1 || !destinations_.Replaces(request_.Arguments()[0].path))
    return false;
  observer_.on_warning(
      fmt::format("{} is the only input, so the binaries that do not match are removed from it",
                  input.path.string()));
  return true;
}

Pipeline::Pipeline(const Request& request, Output output, Observer observer)
    : request_(request),
      output_(output),
      observer_(std::move(observer)),
      destinations_(request, output, observer_),
      finder_(SearchOptions(request)),
      filter_(request, finder_),
      identifier_(finder_, observer_.on_warning),
      kernel_(finder_, observer_.on_warning),
      resolver_(finder_, request.weighted_inputs.empty() && !request.normalizes),
      read_options_(MakeReadOptions()) {
  destinations_.NoteBinariesOf(finder_);
}

ReadOptions Pipeline::MakeReadOptions() {
  // The kernel is resolved, and an APK may be split, only after decoding.
  const auto keeps_paths = [this](const SectionLabel& label) {
    return output_ != Output::kOther || label.role != Role::kUser ||
           (IsWholeApk(label) && finder_.FindApk(label.path).apk);
  };
  const auto find_apk = [this](const std::string& path) {
    const ApkMatch& match = finder_.FindApk(path);
    return match.is_certain ? match.apk : nullptr;
  };
  ReadOptions options{.decode = {.wanted = std::bind_front(&BinaryFilter::MayWant, &filter_),
                                 .engine = request_.engine,
                                 .threads = request_.threads,
                                 .keeps_paths = keeps_paths,
                                 .on_progress = observer_.on_decoded},
                      .processes = ProcessFilterOf(request_),
                      .find_apk = find_apk,
                      .on_read = std::bind_front(&Destinations::NoteRead, &destinations_),
                      .bare = BareTraceOf(request_)};
  if (output_ != Output::kSimpleperfList)
    options.decode.find_code = std::bind_front(FindCode, std::ref(finder_));
  return options;
}

void Pipeline::List(const Listing& listing) {
  ReadOptions options = read_options_;
  options.decode.threads = 1;
  options.decode.piece_size = SIZE_MAX / 2;
  options.decode.listing = &listing;
  options.decode.on_progress = DecodeOptions().on_progress;
  ForEachInput([&](Input input) {
    options.on_bad_part = std::bind_front(&Pipeline::ReportBadPart, this, input.path.string());
    ReadInput(std::move(input), options);
  });
}

void Pipeline::ForEachInput(const std::function<void(Input)>& take) const {
  for (const NamedInput& named : destinations_.inputs()) {
    OpenInputs(named.path, [&](Input input) {
      const std::string name = input.path;
      Naming(name, [&] { take(std::move(input)); });
    });
  }
}

}  // namespace etmprof

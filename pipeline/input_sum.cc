#include "pipeline/input_sum.h"

#include "branchlist/graded_losses.h"
#include "io/error.h"
#include "pipeline/destinations.h"
#include "pipeline/input_list.h"

namespace etmprof {

InputSum::InputSum(const Request& request, const Destinations& destinations, Reader read,
                   const Observer& observer)
    : request_(request),
      destinations_(destinations),
      read_(std::move(read)),
      observer_(observer),
      pool_(request.threads) {
  if (request.digests_to_skip.empty()) return;
  for (const std::string& line : ReadListFile(request.digests_to_skip)) {
    const auto digest = Digest::FromText(line.substr(0, line.find_first_of(" \t")));
    if (!digest) {
      throw Error("{}: '{}' does not start with a digest. Make it with `etmprof dump --digests`",
                  request.digests_to_skip, line);
    }
    to_skip_.insert(*digest);
  }
}

BranchList InputSum::Run(InputCounts& counts) {
  const std::vector<NamedInput>& named = destinations_.inputs();
  if (named.size() == 1 && !request_.is_partial) only_path_ = named[0].path;
  for (size_t i = 0; i < named.size(); ++i) {
    observer_.on_inputs_opened(i, named.size());
    OpenInputs(named[i].path, [&](Input input) { Dispatch(std::move(input), named[i].weight); });
  }
  pool_.Finish();
  std::ranges::sort(counts_.skipped);
  counts = std::move(counts_);
  return sum_.Take();
}

bool InputSum::IsDuplicate(Input& input) {
  if (request_.keeps_duplicates || (input.path.native() == only_path_ && to_skip_.empty()))
    return false;
  const auto digest = input.Identify();
  if (!digest) return false;
  // The sum of one list is that list again, and to skip the earlier sum would lose it.
  if (to_skip_.contains(*digest) && !destinations_.Replaces(input.path)) return true;
  return !seen_.insert(*digest).second;
}

void InputSum::Dispatch(Input input, Weight weight) {
  if (IsDuplicate(input)) {
    ++counts_.duplicates;
  } else if (IsBranchList(input)) {
    pool_.Submit([this, input = std::move(input), weight](size_t) { Add(input, weight); });
  } else {
    Add(std::move(input), weight);
  }
}

void InputSum::Add(Input input, Weight weight) {
  const std::string name = input.path;
  const size_t parts = input.parts_of_device;
  bool is_one_of_several_recordings = false;
  BranchList list;
  try {
    is_one_of_several_recordings = name != only_path_ && !IsBranchList(input);
    list = read_(std::move(input));
  } catch (const Error& error) {
    return Skip(name, error);
  }
  if (is_one_of_several_recordings) WarnOfLargeLosses(name, list);
  if (request_.normalizes) Normalize(list, parts);
  const bool had_counts = list.HasCounts();
  Scale(list, weight);
  const bool is_emptied = had_counts && !list.HasCounts();
  sum_.Add(std::move(list));
  WatchSize();
  const std::scoped_lock lock(mutex_);
  ++counts_.read;
  counts_.emptied_by_weight += is_emptied;
}

void InputSum::Skip(const std::string& name, const Error& error) {
  if (request_.demands.every_input || name == only_path_)
    throw Error("{}: {}", name == "-" ? "the piped input" : name, error.what());
  if (destinations_.Replaces(name))
    throw Error("{}: {}. It is also the output, so it cannot be skipped", name, error.what());
  const std::scoped_lock lock(mutex_);
  observer_.on_warning(fmt::format("skipped {}: {}", name, error.what()));
  counts_.skipped.push_back({name, error.what()});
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

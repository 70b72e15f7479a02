#include "cli/input_sum.h"

#include "cli/destinations.h"
#include "io/error.h"

namespace etmprof {

InputSum::InputSum(const ReadFlags& flags, Reader read, Progress& progress)
    : flags_(flags), read_(std::move(read)), progress_(progress), pool_(flags.threads) {
  if (flags.digests_to_skip.empty()) return;
  for (const std::string& line : ReadListFile(flags.digests_to_skip)) {
    const auto digest = Digest::FromText(line.substr(0, line.find_first_of(" \t")));
    if (!digest) {
      throw Error("{}: '{}' does not start with a digest. Make it with `etmprof dump --digests`",
                  flags.digests_to_skip, line);
    }
    to_skip_.insert(*digest);
  }
}

BranchList InputSum::Run(const std::vector<NamedInput>& named, InputCounts& counts) {
  if (named.size() == 1 && !flags_.is_partial) only_path_ = named[0].path;
  for (const auto& [path, weight] : named) {
    OpenInputs(path, [&](Input input) { Dispatch(std::move(input), weight); });
    progress_.AddInput();
  }
  pool_.Finish();
  std::ranges::sort(counts_.skipped);
  counts = std::move(counts_);
  return sum_.Take();
}

bool InputSum::IsDuplicate(Input& input) {
  if (flags_.keeps_duplicates || (input.path.native() == only_path_ && to_skip_.empty()))
    return false;
  const auto digest = input.Identify();
  if (!digest) return false;
  // The sum of one list is that list again, and to skip the earlier sum would lose it.
  if (to_skip_.contains(*digest) && !IsReplacedByOutput(input.path, flags_.output)) return true;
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
  BranchList list;
  try {
    list = read_(std::move(input));
  } catch (const Error& error) {
    return Skip(name, error);
  }
  if (flags_.normalizes) Normalize(list, parts);
  Scale(list, weight);
  sum_.Add(std::move(list));
  WatchPaths();
  const std::scoped_lock lock(mutex_);
  ++counts_.read;
}

void InputSum::Skip(const std::string& name, const Error& error) {
  // With --hermetic a build system caches the result, and nobody would see the warning again.
  if (flags_.strict || flags_.search.only_symdirs || name == only_path_)
    throw Error("{}: {}", name == "-" ? "the piped input" : name, error.what());
  if (IsReplacedByOutput(name, flags_.output))
    throw Error("{}: {}. It is also the output, so it cannot be skipped", name, error.what());
  const std::scoped_lock lock(mutex_);
  PrintWarning(fmt::format("skipped {}: {}", name, error.what()));
  counts_.skipped.push_back({name, error.what()});
}

void InputSum::WatchPaths() {
  constexpr size_t kMany = 500'000, kMost = 50'000'000;
  if (sum_.path_rows() > kMost) {
    throw Error(
        "the unresolved paths pass the limit of 50 million. Add their binaries with --symdir, or "
        "leave them out with --binary");
  }
  if (sum_.path_rows() <= kMany) return;
  std::call_once(warned_of_paths_, [] {
    PrintWarning(
        "over 500,000 unresolved paths are held, and they grow with every device. Add their "
        "binaries with --symdir, and they shrink to the size of the code");
  });
}

}  // namespace etmprof

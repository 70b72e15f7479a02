#include "pipeline/find_inputs.h"

#include <algorithm>
#include <fstream>

#include "io/file_id.h"
#include "io/output_file.h"
#include "pipeline/outputs.h"
#include "store/stored_list.h"

namespace etmprof {
namespace {

namespace fs = std::filesystem;

InputList Expand(const Request& request, const ListStore& store) {
  std::vector<NamedInput> arguments = request.Arguments();
  for (NamedInput& argument : arguments) {
    // Standard input was opened before the lock was taken, so it may be an older list.
    if (argument.path == "-" && request.output != "-" && FileId::Of("-") &&
        FileId::Of("-") == FileId::Of(request.output))
      argument.path = request.output;
  }
  std::set<fs::path> recovered;
  return ExpandInputs(arguments, [&](const fs::path& folder) {
    if (recovered.insert(folder).second) store.Recover(folder);
  });
}

// It need not exist yet: another command may be about to make it.
bool NamesOutput(const NamedInput& input, const std::string& output, const ListStore& store) {
  return fs::path(input.path).filename() == fs::path(output).filename()
             ? IsSameFile(input.path, output)
             : store.Holds(input.path);
}

bool IsFolderAround(const NamedInput& argument, const std::string& output) {
  std::error_code error;
  return fs::is_directory(argument.path, error) &&
         RealPath(output).native().starts_with((fs::canonical(argument.path, error) / "").native());
}

size_t RecordingsIn(const std::string& path) {
  std::array<char, 32> start{};
  if (path == "-" || !FileId::Of(path)) return 0;
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return CountOfHeldRecordings(AsBytes({start.data(), start.size()}));
}

// What comes first counts, so a list goes before those that it may hold. Of two that hold the same,
// the rolling list counts, or else the heavier or the larger, as an untrimmed one is.
void PutSumsFirst(std::vector<NamedInput>& inputs, const Plan& plan, const ListStore& store) {
  struct Rank {
    size_t recordings;
    bool is_rolling;
    Weight weight;
    uintmax_t size;
    NamedInput* input;
  };
  std::vector<Rank> ranks;
  ranks.reserve(inputs.size());
  for (NamedInput& input : inputs) {
    std::error_code error;
    const size_t recordings = RecordingsIn(input.path);
    ranks.push_back({std::max<size_t>(recordings, 1), plan.writes_list() && store.Holds(input.path),
                     input.weight, recordings > 1 ? fs::file_size(input.path, error) : 0, &input});
  }
  std::ranges::stable_sort(ranks, [](const Rank& a, const Rank& b) {
    return std::tie(b.recordings, b.is_rolling, b.weight, b.size) <
           std::tie(a.recordings, a.is_rolling, a.weight, a.size);
  });
  std::vector<NamedInput> sorted;
  sorted.reserve(inputs.size());
  for (const Rank& rank : ranks) sorted.push_back(std::move(*rank.input));
  inputs = std::move(sorted);
}

}  // namespace

InputList FindInputs(const Plan& plan, ListStore& store) {
  const Request& request = plan.request;
  RequireUsableOutputs(request);
  if (plan.writes == Plan::Writes::kBranchList && !store.folder().empty()) store.Lock();
  InputList found = Expand(request, store);

  if (plan.writes_list() && store.folder().empty() && !IsStream(request.output)) {
    const auto names_output = [&](const auto& input) {
      return NamesOutput(input, request.output, store);
    };
    const auto is_around = [&](const auto& argument) {
      return IsFolderAround(argument, request.output);
    };
    if (std::ranges::any_of(found.inputs, names_output)) {
      store.Lock();
    } else if (std::ranges::any_of(request.Arguments(), is_around)) {
      store.Lock();
      found = Expand(request, store);  // It may have been made meanwhile.
    }
  }
  if (found.inputs.size() > 1) PutSumsFirst(found.inputs, plan, store);
  return found;
}

std::vector<OpenedInput> FindSums(const std::vector<NamedInput>& inputs) {
  std::multimap<size_t, OpenedInput, std::greater<>> by_size;
  for (const NamedInput& named : inputs) {
    if (named.path == "-" || IsStream(named.path)) return {};
    OpenInputs(named.path, [&](Input input) {
      const size_t recordings = input.file ? CountOfHeldRecordings(input.file->Peek(32)) : 0;
      if (recordings > 1) by_size.insert({recordings, {std::move(input), named.weight}});
    });
  }
  std::vector<OpenedInput> sums;
  sums.reserve(by_size.size());
  for (auto& entry : by_size) sums.push_back(std::move(entry.second));
  return sums;
}

}  // namespace etmprof

#include "cli/destinations.h"

#include "branchlist/blist_file.h"
#include "cli/messages.h"
#include "io/archive.h"
#include "io/error.h"
#include "io/output_file.h"
#include "pipeline/read_input.h"

namespace etmprof {

namespace fs = std::filesystem;
namespace {

void RequireFolderOf(std::string_view flag, const std::string& path) {
  std::error_code error;
  if (path.empty() || IsStream(path) || fs::is_directory(fs::absolute(path).parent_path(), error))
    return;
  throw Error("{} {}: cannot be written, since its folder does not exist. Make it first", flag,
              path);
}

// Only a branch list may take the place of a branch list, whose counts it then has.
void CheckOverwriting(const std::string& output, Output kind, const ReadFlags& flags,
                      const std::vector<NamedInput>& inputs) {
  std::error_code error;
  const auto is_output = [&](const std::string& input) {
    return fs::equivalent(input, output, error);
  };
  if (!fs::is_regular_file(output, error) ||
      std::ranges::none_of(inputs, is_output, &NamedInput::path))
    return;
  const SharedBytes file = MapFile(output);
  const bool is_list = IsBranchList(file.view) && !IsArchive(file.view);
  const bool keeps_counts =
      kind == Output::kBranchList || (kind == Output::kSimpleperfList && !IsBlist(file.view));
  if (is_list ? !keeps_counts : IsRecognised(file.view) || IsArchive(file.view)) {
    throw Error("{} is a {} that is being read, and would be lost. Write to another file", output,
                is_list ? "branch list" : "recording or archive");
  }
  const auto path_of = [](const std::string& weighted) {
    return ParseWeightedInput(weighted)->path;
  };
  if (std::ranges::none_of(flags.inputs, is_output) &&
      std::ranges::none_of(flags.weighted_inputs, is_output, path_of)) {
    PrintWarning(
        fmt::format("the earlier {} is among the inputs, so its counts are added again", output));
  }
}

}  // namespace

void CheckDestinations(const ReadFlags& flags, const std::vector<NamedInput>& inputs, Output kind) {
  if (IsSameFile(flags.stats, flags.output))
    throw Error("-o and --stats both name {}. Give each its own file", flags.stats);
  RequireFolderOf("--stats", flags.stats);
  if (!IsFolderOutput(flags.output)) RequireFolderOf("-o", flags.output);
  for (const NamedInput& input : inputs) {
    if (flags.normalizes && IsReplacedByOutput(input.path, flags.output))
      throw Error(
          "--normalize would shrink {} to the size of one device, and replace it. Normalise the "
          "new inputs first, then merge the result in",
          input.path);
  }
  CheckOverwriting(flags.output, kind, flags, inputs);
  CheckOverwriting(flags.stats, Output::kOther, flags, inputs);
}

bool IsSameFile(const std::string& one, const std::string& other) {
  std::error_code error;
  return !one.empty() && !other.empty() && one != "/dev/null" &&
         fs::weakly_canonical(fs::absolute(one), error) ==
             fs::weakly_canonical(fs::absolute(other), error);
}

bool IsReplacedByOutput(const fs::path& input, const std::string& output) {
  std::error_code error;
  if (!IsFolderOutput(output)) return fs::equivalent(input, output, error);
  return input.extension() == ".blist" &&
         fs::equivalent(fs::absolute(input).parent_path(), output, error);
}

bool IsFolderOutput(const std::string& output) {
  std::error_code error;
  return output.ends_with('/') || (output != "-" && fs::is_directory(output, error));
}

}  // namespace etmprof

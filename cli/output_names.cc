#include "cli/output_names.h"

#include <re2/re2.h>

#include <map>
#include <set>

#include "cli/messages.h"
#include "etm/containers/perf_file.h"
#include "io/error.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

// Recorded paths come from devices, so a name keeps only harmless characters.
std::string BaseName(const SectionLabel& label) {
  constexpr size_t kLongest = 160;
  static const RE2 kUnsafe("^[.-]|[^A-Za-z0-9._+-]", RE2::Latin1);
  std::string name = fs::path(label.path).filename().string().substr(0, kLongest);
  RE2::GlobalReplace(&name, kUnsafe, "_");
  return name.empty() ? "_" : name;
}

}  // namespace

void CheckDestinations(const ReadFlags& flags, const std::vector<fs::path>& inputs) {
  std::error_code error;
  if (!flags.stats.empty() && flags.stats == flags.output && flags.stats != "/dev/null") {
    throw Error("-o and --stats both name {}. Give each its own file", flags.stats);
  }
  if (!flags.stats.empty() && !fs::is_directory(fs::absolute(flags.stats).parent_path(), error)) {
    throw Error("--stats {}: its folder does not exist. Make it first", flags.stats);
  }
  for (const std::string& output : {flags.output, flags.stats}) {
    const auto is_output = [&](const fs::path& input) {
      return fs::equivalent(input, output, error);
    };
    if (!fs::is_regular_file(output, error) || std::ranges::none_of(inputs, is_output)) continue;
    if (IsPerfFile(MapFile(output).view)) {
      throw Error("{} is a recording that is being read, and would be lost. Write to another file",
                  output);
    }
    if (std::ranges::none_of(flags.inputs, is_output)) {
      PrintWarning(
          fmt::format("the earlier {} is among the inputs, so its counts are added again", output));
    }
  }
}

bool IsFolderOutput(const std::string& output) {
  std::error_code error;
  return output.ends_with('/') || (output != "-" && fs::is_directory(output, error));
}

std::vector<fs::path> NamesInFolder(const fs::path& folder, const std::vector<SectionLabel>& labels,
                                    std::string_view extension) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw Error("{}: the folder cannot be made: {}. Choose another -o", folder.string(),
                error.message());
  }
  std::map<std::string, size_t> uses;
  for (const SectionLabel& label : labels) ++uses[BaseName(label)];

  std::vector<fs::path> paths;
  std::set<std::string> taken;
  for (const SectionLabel& label : labels) {
    std::string name = BaseName(label);
    if (uses[name] > 1 && !label.build_id.empty()) name += "-" + label.build_id.substr(0, 40);
    std::string unique = name;
    for (int copy = 2; !taken.insert(unique).second; ++copy)
      unique = fmt::format("{}-{}", name, copy);
    paths.push_back(folder / unique.append(extension));
  }
  return paths;
}

}  // namespace etmprof

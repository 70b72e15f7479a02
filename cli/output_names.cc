#include "cli/output_names.h"

#include <re2/re2.h>

#include <map>
#include <set>

#include "cli/messages.h"
#include "etm/containers/perf_file.h"
#include "io/archive.h"
#include "io/digest.h"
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

void MakeFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw Error("{}: the folder cannot be made: {}. Choose another -o", folder.string(),
                error.message());
  }
}

}  // namespace

void CheckDestinations(const ReadFlags& flags, const std::vector<NamedInput>& inputs) {
  std::error_code error;
  if (!flags.stats.empty() && flags.stats != "/dev/null" &&
      fs::weakly_canonical(fs::absolute(flags.stats), error) ==
          fs::weakly_canonical(fs::absolute(flags.output, error), error)) {
    throw Error("-o and --stats both name {}. Give each its own file", flags.stats);
  }
  if (!flags.stats.empty() && !fs::is_directory(fs::absolute(flags.stats).parent_path(), error)) {
    throw Error("--stats {}: its folder does not exist. Make it first", flags.stats);
  }
  for (const NamedInput& input :
       flags.normalizes ? std::span(inputs) : std::span<const NamedInput>()) {
    if (IsReplacedByOutput(input.path, flags.output))
      throw Error(
          "--normalize would shrink {} to the size of one device, and replace it. Normalise the "
          "new inputs first, then merge the result in",
          input.path);
  }
  for (const std::string& output : {flags.output, flags.stats}) {
    const auto is_output = [&](const std::string& input) {
      return fs::equivalent(input, output, error);
    };
    if (!fs::is_regular_file(output, error) ||
        std::ranges::none_of(inputs, is_output, &NamedInput::path))
      continue;
    if (const SharedBytes file = MapFile(output); IsPerfFile(file.view) || IsArchive(file.view)) {
      throw Error(
          "{} is a recording or archive that is being read, and would be lost. Write to another "
          "file",
          output);
    }
    if (output == flags.stats && IsBlist(MapFile(output).view))
      throw Error(
          "--stats {} is a branch list that is being read, and would be lost. Write to another "
          "file",
          output);
    const auto path_of = [](const std::string& weighted) {
      return ParseWeightedInput(weighted)->path;
    };
    if (std::ranges::none_of(flags.inputs, is_output) &&
        std::ranges::none_of(flags.weighted_inputs, is_output, path_of)) {
      PrintWarning(
          fmt::format("the earlier {} is among the inputs, so its counts are added again", output));
    }
  }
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

std::vector<fs::path> NamesInFolder(const fs::path& folder, const std::vector<SectionLabel>& labels,
                                    std::string_view extension) {
  MakeFolder(folder);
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

std::string BuildKey(const SectionLabel& label) {
  if (!label.build_id.empty()) return label.build_id;
  return "x" + Digest::Of({AsBytes(label.path)}).Text();
}

ListNames::ListNames(fs::path folder) : folder_(std::move(folder)) {
  MakeFolder(folder_);
  static const RE2 kList(R"(.*-(x?[0-9a-f]+)\.blist)");
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (std::string key; RE2::FullMatch(entry.path().filename().string(), kList, &key))
      earlier_[key] = entry.path();
  }
}

fs::path ListNames::For(const SectionLabel& label) {
  const std::string key = BuildKey(label);
  const auto earlier = earlier_.extract(key);
  if (earlier) return earlier.mapped();
  // Hadoop hides names that start with an underscore.
  const std::string name = BaseName(label);
  return folder_ / fmt::format("{}{}-{}.blist", name.starts_with('_') ? "list" : "", name, key);
}

}  // namespace etmprof

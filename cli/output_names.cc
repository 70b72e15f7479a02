#include "cli/output_names.h"

#include <re2/re2.h>

#include <map>
#include <set>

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

std::string ShellWord(const std::string& path) {
  static const RE2 kPlain("[A-Za-z0-9._+/@:,-]+", RE2::Latin1);
  if (RE2::FullMatch(path, kPlain)) return path;
  std::string quoted = path;
  RE2::GlobalReplace(&quoted, RE2("'", RE2::Latin1), R"('\\'')");
  return "'" + quoted + "'";
}

}  // namespace etmprof

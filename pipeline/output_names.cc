#include "pipeline/output_names.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <map>
#include <set>

#include "io/digest.h"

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

std::vector<fs::path> NamesInFolder(const fs::path& folder, const std::vector<SectionLabel>& labels,
                                    std::string_view extension) {
  std::map<std::string, size_t> uses, copies;
  for (const SectionLabel& label : labels) ++uses[BaseName(label)];

  std::vector<fs::path> paths;
  std::set<std::string> taken;
  for (const SectionLabel& label : labels) {
    std::string name = BaseName(label);
    if (uses[name] > 1 && !label.build_id.empty()) name += "-" + label.build_id.substr(0, 40);
    std::string unique = name;
    while (!taken.insert(unique).second) unique = fmt::format("{}-{}", name, ++copies[name] + 1);
    paths.push_back(folder / unique.append(extension));
  }
  return paths;
}

std::string BuildKey(const SectionLabel& label) {
  if (!label.build_id.empty()) return label.build_id;
  return "x" + Digest::Of({AsBytes(label.path)}).Text();
}

ListNames::ListNames(fs::path folder) : folder_(std::move(folder)) {
  static const RE2 kList(R"(.*-(x?[0-9a-f]+)\.blist)");
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (std::string key; RE2::FullMatch(entry.path().filename().string(), kList, &key))
      earlier_.emplace(key, entry.path());
  }
}

fs::path ListNames::For(const SectionLabel& label) {
  const std::string key = BuildKey(label);
  if (const auto earlier = earlier_.extract(key)) return earlier.mapped();
  // Hadoop hides names that start with an underscore.
  const std::string name = BaseName(label);
  return folder_ / fmt::format("{}{}-{}.blist", name.starts_with('_') ? "list" : "", name, key);
}

}  // namespace etmprof

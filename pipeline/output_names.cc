#include "pipeline/output_names.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "store/list_folder.h"

namespace etmprof {
namespace fs = std::filesystem;
std::vector<fs::path> NamesInFolder(const fs::path& folder, const std::vector<SectionLabel>& labels,
                                    std::string_view extension) {
  std::map<std::string, size_t> uses, copies;
  for (const SectionLabel& label : labels) ++uses[SafeFileNameOf(label)];

  std::vector<fs::path> paths;
  std::set<std::string> taken;
  for (const SectionLabel& label : labels) {
    std::string name = SafeFileNameOf(label);
    if (uses[name] > 1 && !label.build_id.empty()) name += "-" + label.build_id.substr(0, 40);
    std::string unique = name;
    while (!taken.insert(unique).second) unique = fmt::format("{}-{}", name, ++copies[name] + 1);
    paths.push_back(folder / unique.append(extension));
  }
  return paths;
}

}  // namespace etmprof

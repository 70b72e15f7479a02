#include "binary/named_binaries.h"

#include <fmt/format.h>

#include "io/error.h"
#include "io/input_file.h"

namespace etmprof {

namespace fs = std::filesystem;

std::vector<fs::path> RequireBinaryPaths(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (std::error_code error; fs::is_directory(path, error) || TryOpenElf(path)) continue;
    Naming(path, [&] { MapFile(path); });  // It says why, if the file cannot be read at all.
    throw Error("{}: not an ELF file. Give the unstripped binary, or its folder", path);
  }
  return {paths.begin(), paths.end()};
}

std::vector<Binary> NamedBinaries(const std::vector<std::string>& paths, BinaryFinder& finder) {
  std::vector<Binary> binaries;
  std::set<std::string> build_ids;
  std::set<std::optional<FileId>> files;
  const SymdirIndex index({paths.begin(), paths.end()});
  for (const SymdirIndex::File& found : index.files()) {
    const auto file = found.Open();
    if (!file || !file->has_code() || file->segments().empty()) continue;
    const std::string& id = file->build_id();
    if (id.empty() ? !files.insert(FileId::Of(found.path)).second : !build_ids.insert(id).second)
      continue;
    binaries.push_back(finder.WithDebugInfo(file));
  }
  if (binaries.empty())
    throw Error("{}: no program or library is there. Build it first", fmt::join(paths, ", "));
  return binaries;
}

}  // namespace etmprof

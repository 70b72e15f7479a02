#include "binary/symdir_index.h"

#include <algorithm>

#include "io/archive.h"
#include "io/error.h"
#include "io/input_file.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

// perf's cache keeps /a/b/name as a/b/name/BUILD_ID/elf.
fs::path OriginalPath(const fs::path& file) {
  const bool in_perf_cache = (file.filename() == "elf" || file.filename() == "vdso") &&
                             file.parent_path().filename().native().size() >= 16;
  return in_perf_cache ? file.parent_path().parent_path() : file;
}

// How many trailing components two paths share.
size_t SharedTail(const fs::path& a, const fs::path& b) {
  const std::vector<fs::path> left(a.begin(), a.end()), right(b.begin(), b.end());
  return std::mismatch(left.rbegin(), left.rend(), right.rbegin(), right.rend()).first -
         left.rbegin();
}

std::vector<SymdirIndex::File> Lookup(const auto& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? std::vector<SymdirIndex::File>() : found->second;
}

}  // namespace

std::shared_ptr<const ElfFile> TryOpenElf(const fs::path& path) {
  std::error_code error;
  try {
    return fs::is_regular_file(path, error) ? ElfFile::Open(path, MapFile(path)) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

SymdirIndex::SymdirIndex(const std::vector<fs::path>& roots) {
  std::set<fs::path> entered;
  for (const fs::path& root : roots) {
    std::error_code error;
    if (fs::is_directory(root, error)) {
      AddFolder(root, entered);
    } else if (!AddFile(root)) {
      try {
        AddArchive(root);
      } catch (const Error& cause) {
        throw Error("--symdir {} {}", root.string(), cause.what());
      }
    }
  }
}

// Follows links, as in Bazel's trees and perf's .build-id folders, but enters no folder twice.
void SymdirIndex::AddFolder(const fs::path& folder, std::set<fs::path>& entered) {
  std::error_code error;
  if (!entered.insert(fs::canonical(folder, error)).second) return;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  std::sort(entries.begin(), entries.end());
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory(error)) {
      AddFolder(entry.path(), entered);
    } else if (entry.path().extension() != ".apk") {
      AddFile(entry.path());
    } else {
      try {
        AddArchive(entry.path());
      } catch (const Error&) {
        continue;  // Its libraries are reported as not found, if they are wanted.
      }
    }
  }
}

bool SymdirIndex::AddFile(const fs::path& path) {
  const auto file = TryOpenElf(path);
  if (file) Add({path}, file->build_id());
  return file != nullptr;
}

void SymdirIndex::AddArchive(const fs::path& path) {
  // A library that is compressed in an APK cannot have been mapped from it.
  const Members which = path.extension() == ".apk" ? Members::kStoredOnly : Members::kAll;
  SearchArchive(MapFile(path), "\177ELF", which, [&](const ArchiveMember& member) {
    const std::string name = MemberPath(path, member.name);
    const auto file = ElfFile::Open(name, member.bytes);
    if (!file) return;
    Add({name, file}, file->build_id());
    if (member.offset)
      apks_[path].push_back(
          {member.name, *member.offset, member.bytes.view.size(), file->build_id()});
  });
}

void SymdirIndex::Add(const File& file, const std::string& build_id) {
  if (!build_id.empty()) by_build_id_[build_id].push_back(file);
  by_name_[OriginalPath(file.path).filename().string()].push_back(file);
}

std::vector<SymdirIndex::File> SymdirIndex::WithBuildId(const std::string& build_id) const {
  return Lookup(by_build_id_, build_id);
}

std::vector<SymdirIndex::File> SymdirIndex::Named(const fs::path& recorded_path) const {
  std::vector<File> files = Lookup(by_name_, recorded_path.filename());
  std::ranges::stable_sort(files, std::greater(), [&](const File& file) {
    return SharedTail(OriginalPath(file.path), recorded_path);
  });
  return files;
}

std::vector<PackedLibrary> SymdirIndex::LibrariesIn(const fs::path& recorded_apk) const {
  const auto likeness = [&](const auto& apk) { return SharedTail(apk.first, recorded_apk); };
  const auto best = std::ranges::max_element(apks_, {}, likeness);
  return best != apks_.end() && likeness(*best) > 0 ? best->second : std::vector<PackedLibrary>();
}

}  // namespace etmprof

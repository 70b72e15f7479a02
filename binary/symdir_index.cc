#include "binary/symdir_index.h"

#include <algorithm>
#include <utility>

#include "binary/kernel/module_name.h"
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

// "c/b/a/" for a/b/c. Paths that end alike are then neighbours.
std::string TailOf(const fs::path& path) {
  std::string tail;
  for (const fs::path& component : path.relative_path()) tail.insert(0, component.native() + '/');
  return tail;
}

// Kbuild leaves this in a build tree. It leads to 80,000 files, none of them a binary.
bool IsLinkToKernelSource(const fs::directory_entry& entry) {
  std::error_code error;
  return entry.path().filename() == "source" && entry.is_symlink(error) &&
         fs::exists(entry.path() / "Kbuild", error);
}

}  // namespace

std::shared_ptr<const ElfFile> TryOpenElf(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return nullptr;
  try {
    const SharedBytes bytes = MapFile(path);
    return ElfFile::Open(path, IsCompressedModule(path) ? Decompress(bytes) : bytes);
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

  std::vector<std::pair<std::string, const File*>> sorted;
  for (const File* file : std::exchange(by_tail_, {}))
    sorted.emplace_back(TailOf(OriginalPath(file->path)), file);
  std::ranges::stable_sort(sorted, {}, [](const auto& row) -> const auto& { return row.first; });
  for (auto& [tail, file] : sorted) {
    tails_.push_back(std::move(tail));
    by_tail_.push_back(file);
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
      if (!IsLinkToKernelSource(entry)) AddFolder(entry.path(), entered);
    } else if (!AddFile(entry.path()) && entry.path().extension() == ".apk") {
      try {
        AddArchive(entry.path());
      } catch (const Error&) {
        continue;  // Its libraries are reported as not found, if they are wanted.
      }
    }
  }
}

bool SymdirIndex::AddFile(const fs::path& path) {
  const bool is_compressed = IsCompressedModule(path);
  const auto elf = is_compressed ? nullptr : TryOpenElf(path);
  if (!elf && !is_compressed) return false;
  Add({path}, elf.get());
  NoteSource(path);
  return true;
}

void SymdirIndex::AddArchive(const fs::path& path) {
  const SharedBytes archive = MapFile(path);
  Apk* apk = path.extension() == ".apk" ? &apks_.emplace_back(Apk{path}) : nullptr;
  // A library that is compressed in an APK cannot have been mapped from it.
  const Members which = apk ? Members::kStoredOnly : Members::kAll;
  SearchArchive(archive, "\177ELF", which, [&](const ArchiveMember& member) {
    const std::string name = MemberPath(path, member.name);
    const auto elf = ElfFile::Open(name, member.bytes);
    if (!elf) return;
    Add({name, elf, apk}, elf.get());
    if (apk && member.offset) {
      apk->libraries.push_back(
          {member.name, *member.offset, member.bytes.view.size(), elf->build_id()});
    }
  });
  NoteSource(path);
  if (!apk || apk->libraries.empty()) return;
  apk->package = PackageIn(ReadMember(archive, "AndroidManifest.xml").view);
  apks_by_name_[path.filename().native()].push_back(apk);
}

void SymdirIndex::Add(File file, const ElfFile* elf) {
  const File* added = &files_.emplace_back(std::move(file));
  const fs::path original = OriginalPath(added->path);
  if (!elf || elf->is_module()) by_module_[ModuleName(original)].push_back(added);
  if (!elf) return;
  if (!elf->build_id().empty()) by_build_id_[elf->build_id()].push_back(added);
  by_name_[original.filename().native()].push_back(added);
  if (elf->has_code() || elf->is_module()) by_tail_.push_back(added);
}

void SymdirIndex::NoteSource(const fs::path& path) {
  if (const auto id = FileId::Of(path)) sources_.insert(*id);
}

SymdirIndex::Files SymdirIndex::MostLike(const fs::path& recorded_path) const {
  const std::string tail = TailOf(recorded_path);
  Files best;
  for (size_t end = tail.find('/'); end != tail.npos; end = tail.find('/', end + 1)) {
    const auto start = [&](std::string_view other) { return other.substr(0, end + 1); };
    const auto first = std::ranges::lower_bound(tails_, start(tail), {}, start),
               last = std::ranges::upper_bound(tails_, start(tail), {}, start);
    if (first == last) break;
    best = Files(by_tail_).subspan(first - tails_.begin(), last - first);
  }
  return best;
}

}  // namespace etmprof

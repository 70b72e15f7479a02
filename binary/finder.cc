#include "binary/finder.h"

#include <algorithm>
#include <set>

#include "io/error.h"
#include "io/input_file.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

// A tree of binaries holds all sorts of things, so what cannot be read is passed over.
std::shared_ptr<const ElfFile> TryOpen(const fs::path& path) {
  try {
    return ElfFile::Open(path, MapFile(path));
  } catch (const Error&) {
    return nullptr;
  }
}

// Follows links, as in Bazel's trees and perf's .build-id folders, but enters no folder twice.
void ListFiles(const fs::path& folder, std::set<fs::path>& entered, std::vector<fs::path>& files) {
  std::error_code error;
  if (!entered.insert(fs::canonical(folder, error)).second) return;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  std::sort(entries.begin(), entries.end());
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory(error)) ListFiles(entry.path(), entered, files);
    if (entry.is_regular_file(error)) files.push_back(entry.path());
  }
}

// perf's cache keeps /a/b/name as a/b/name/BUILD_ID/elf.
fs::path OriginalPath(const fs::path& file) {
  const bool in_perf_cache = file.filename() == "elf" || file.filename() == "vdso";
  return in_perf_cache ? file.parent_path().parent_path() : file;
}

// How many trailing components two paths share.
size_t SharedTail(const fs::path& a, const fs::path& b) {
  const std::vector<fs::path> left(a.begin(), a.end()), right(b.begin(), b.end());
  return std::mismatch(left.rbegin(), left.rend(), right.rbegin(), right.rend()).first -
         left.rbegin();
}

void Consider(Binary& binary, const std::shared_ptr<const ElfFile>& file) {
  if (!binary.code && file->has_code()) binary.code = file;
  if (!binary.debug && file->has_debug_info()) binary.debug = file;
}

}  // namespace

void BinaryFinder::Index(const fs::path& symdir) {
  std::set<fs::path> entered;
  Paths files;
  ListFiles(symdir, entered, files);
  for (const fs::path& path : files) {
    const auto file = TryOpen(path);
    if (!file) continue;
    if (!file->build_id().empty()) by_build_id_[file->build_id()].push_back(path);
    by_name_[OriginalPath(path).filename().string()].push_back(path);
  }
}

// The files with the recorded name, those whose folders match best first.
BinaryFinder::Paths BinaryFinder::ByName(const fs::path& recorded_path) {
  Paths paths = by_name_[recorded_path.filename().string()];
  std::ranges::stable_sort(paths, std::greater(), [&](const fs::path& path) {
    return SharedTail(OriginalPath(path), recorded_path);
  });
  return paths;
}

Binary BinaryFinder::Search(const std::string& recorded_path, const std::string& build_id) {
  Binary binary;
  Paths candidates = build_id.empty() ? Paths() : by_build_id_[build_id];
  std::ranges::copy(ByName(recorded_path), std::back_inserter(candidates));
  // This machine's file at that path is some other build, unless a build id proves otherwise.
  std::error_code error;
  if (!build_id.empty() && fs::is_regular_file(recorded_path, error)) {
    candidates.emplace_back(recorded_path);
  }

  for (const fs::path& path : candidates) {
    const auto file = TryOpen(path);
    if (!file) continue;
    if (build_id.empty() && !file->build_id().empty()) {
      return Search(recorded_path, file->build_id());  // Its other half may have another name.
    }
    if (file->build_id() == build_id) {
      Consider(binary, file);
    } else if (!binary.other_build && path != recorded_path) {
      binary.other_build = file;
    }
    // Without a build id, nothing says that a second file is the same binary.
    if (binary.code && (binary.debug || build_id.empty())) break;
  }
  return binary;
}

const Binary& BinaryFinder::Find(const std::string& recorded_path, const std::string& build_id) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(indexed_, true)) {
    for (const fs::path& symdir : options_.symdirs) Index(symdir);
  }
  const auto [answer, is_new] = answers_.try_emplace({recorded_path, build_id});
  if (is_new) answer->second = Search(recorded_path, build_id);
  return answer->second;
}

std::string BinaryFinder::Places() const {
  if (options_.symdirs.empty()) return "only at its recorded path, since no --symdir was given";
  std::string places;
  for (const fs::path& symdir : options_.symdirs) places += symdir.string() + ", ";
  return "under " + places + "and at its recorded path";
}

}  // namespace etmprof

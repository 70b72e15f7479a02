#include "binary/finder.h"

#include <cstdlib>
#include <utility>

#include "binary/debuginfod.h"
#include "io/build_id.h"
#include "io/kernel_names.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

// perf's cache and the system's debug files, which are named after the build id.
std::vector<fs::path> CachePaths(const std::string& build_id) {
  std::vector<fs::path> roots = {"/usr/lib/debug"}, paths;
  if (const char* home = std::getenv("HOME"))
    roots.insert(roots.begin(), fs::path(home) / ".debug");
  for (const fs::path& root : roots) {
    // perf may have stored a short id padded.
    for (const std::string& id : {build_id, PaddedBuildId(build_id)}) {
      const std::string base =
          root / ".build-id" / id.substr(0, 2) / id.substr(std::min<size_t>(id.size(), 2));
      for (const char* ending : {"", "/elf", "/vdso", "/debug", ".debug"})
        paths.emplace_back(base + ending);
    }
  }
  return paths;
}

}  // namespace

BinaryFinder::BinaryFinder(Options options)
    : options_(std::move(options)), index_(options_.symdirs) {}

// An app's path differs on every device, and a process can map only so many files.
std::shared_ptr<const ElfFile> BinaryFinder::Open(const SymdirIndex::File& found) const {
  const auto key = std::pair(found.path, found.member.get());  // Members may share a name.
  if (const auto known = opened_.find(key); known != opened_.end()) {
    if (auto file = known->second.lock()) return file;
  }
  auto file = found.Open();
  if (file) opened_[key] = file;
  return file;
}

Binary BinaryFinder::SearchByBuildId(const std::string& recorded_path, const std::string& build_id,
                                     Need need) const {
  std::vector<SymdirIndex::File> files = index_.WithBuildId(build_id);
  if (!options_.only_symdirs) {
    for (const fs::path& path : CachePaths(build_id)) files.push_back({path});
    files.push_back({recorded_path});
  }

  Binary binary;
  const auto consider = [&](const SymdirIndex::File& found) {
    const bool has_full_code = binary.code && binary.code->has_symbols();
    const auto file = has_full_code && binary.debug ? nullptr : Open(found);
    if (!file || file->build_id() != build_id) return;
    if (file->has_code() && (!binary.code || (!has_full_code && file->has_symbols())))
      binary.code = file;
    if (!binary.debug && file->has_debug_info()) binary.debug = file;
  };
  std::ranges::for_each(files, consider);

  if (options_.only_symdirs) return binary;
  const auto fetch = [&](ServedFile file) {
    if (const auto path = FetchFromDebuginfod(build_id, file)) consider({*path});
  };
  if (!binary.code) fetch(ServedFile::kExecutable);
  if (binary.code && !binary.debug && need == Need::kDebugInfo) fetch(ServedFile::kDebugInfo);
  return binary;
}

std::shared_ptr<const ElfFile> BinaryFinder::FollowDebugLink(const ElfFile& code) const {
  const auto link = code.DebugLink();
  if (!link) return nullptr;
  const fs::path beside = fs::path(code.path()).parent_path();
  std::vector<SymdirIndex::File> files = index_.Named(beside / link->name);
  if (!options_.only_symdirs)
    files.insert(files.end(), {{beside / link->name}, {beside / ".debug" / link->name}});
  for (const SymdirIndex::File& found : files) {
    auto file = Open(found);
    if (file && file->has_debug_info() && file->Checksum() == link->checksum) return file;
  }
  return nullptr;
}

Binary BinaryFinder::Search(const std::string& recorded_path, const std::string& build_id,
                            Need need) const {
  Binary binary = build_id.empty() ? Binary() : SearchByBuildId(recorded_path, build_id, need);
  std::vector<SymdirIndex::File> named =
      index_.Named(recorded_path == kKernelPath ? kKernelFile : recorded_path);
  // On another kind of machine, what is at the recorded path is surely another program.
  if (const auto here = binary.code || options_.only_symdirs ? nullptr : TryOpenElf(recorded_path);
      here && here->machine() != Machine::kOther)
    named.push_back({recorded_path});
  for (const SymdirIndex::File& found : named) {
    const auto file = binary.code ? nullptr : Open(found);
    if (!file || !file->has_code()) continue;
    if (!build_id.empty() && !options_.allows_other_build) {
      binary.other_build = file;
      break;
    }
    // Its debug info may be in a file with another name.
    binary = file->build_id().empty() ? Binary{file, file->has_debug_info() ? file : nullptr}
                                      : SearchByBuildId(found.path, file->build_id(), need);
  }
  if (binary.code && !binary.debug && need == Need::kDebugInfo)
    binary.debug = FollowDebugLink(*binary.code);
  return binary;
}

const Binary& BinaryFinder::Find(const std::string& recorded_path, const std::string& build_id,
                                 Need need) {
  const std::scoped_lock lock(mutex_);
  const auto [answer, is_new] = answers_.try_emplace({recorded_path, build_id, need});
  if (is_new) answer->second = Search(recorded_path, build_id, need);
  return answer->second;
}

std::string BinaryFinder::Places() const {
  std::string places;
  for (const fs::path& symdir : options_.symdirs) places += symdir.string() + ", ";
  if (options_.only_symdirs) return "in " + places + "and with --hermetic nowhere else";
  places = (places.empty() ? "with no --symdir, in " : "in " + places) +
           "~/.debug, /usr/lib/debug and its recorded path";
  if (!WantsDebuginfod()) return places;
  return places + (HasDebuginfod() ? ", and asked debuginfod"
                                   : " (DEBUGINFOD_URLS needs libdebuginfod1 installed)");
}

}  // namespace etmprof

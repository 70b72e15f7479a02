#include "binary/finder.h"

#include <fmt/format.h>

#include <cstdlib>
#include <utility>

#include "binary/kernel/module_name.h"
#include "io/binary_name.h"
#include "io/build_id.h"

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

// Without build ids, a stripped copy still has the same text.
bool AreOneBuild(const ElfFile& a, const ElfFile& b) {
  if (!a.build_id().empty() && !b.build_id().empty()) return a.build_id() == b.build_id();
  const auto text = [](const ElfFile& file) {
    const auto section = file.FindSection(".text");
    return AsText(section ? section->bytes : file.BytesOf(file.segments().front()).view);
  };
  return text(a) == text(b);
}

}  // namespace

BinaryFinder::BinaryFinder(Options options)
    : options_(std::move(options)), index_(options_.symdirs) {}

// A process can map only so many files.
std::shared_ptr<const ElfFile> BinaryFinder::Open(const File& found) {
  const auto key = std::pair(found.path, found.member.get());  // Members may share a name.
  if (const auto known = opened_.find(key); known != opened_.end()) {
    if (auto file = known->second.lock()) return file;
  }
  auto file = found.Open();
  if (!file) return nullptr;
  if (const auto id = FileId::Of(found.path)) read_.insert(*id);
  opened_[key] = file;
  return file;
}

void BinaryFinder::Consider(const File& found, const std::string& build_id, Binary& binary) {
  const bool has_full_code = binary.code && binary.code->has_symbols();
  const auto file = has_full_code && binary.debug ? nullptr : Open(found);
  if (!file || file->build_id() != build_id) return;
  if (file->has_code() && (!binary.code || (!has_full_code && file->has_symbols())))
    binary.code = file;
  if (!binary.debug && file->has_debug_info()) binary.debug = file;
}

Binary BinaryFinder::SearchByBuildId(const BinaryName& name, Need need) {
  const std::string& id = name.build_id;
  const auto [in_symdirs, is_new] = by_build_id_.try_emplace(id);
  if (is_new) {
    for (const File* file : index_.WithBuildId(id)) Consider(*file, id, in_symdirs->second);
  }
  Binary binary = in_symdirs->second;
  if (name.role == Role::kModule) {
    for (const File* file : NamesakesOf(name)) {
      if (IsCompressedModule(file->path)) Consider(*file, id, binary);
    }
  }
  if (options_.only_symdirs) return binary;

  for (const fs::path& path : CachePaths(id)) Consider({path}, id, binary);
  Consider({name.path}, id, binary);
  const auto fetch = [&](ServedFile file) {
    if (const auto path = Fetch(id, file)) Consider({*path}, id, binary);
  };
  if (!binary.code) fetch(ServedFile::kExecutable);
  if (binary.code && !binary.debug && need == Need::kDebugInfo) fetch(ServedFile::kDebugInfo);
  return binary;
}

SymdirIndex::Files BinaryFinder::NamesakesOf(const BinaryName& name) const {
  if (name.role == Role::kModule) return index_.ModulesNamed(ModuleName(name.path));
  return index_.MostLike(name.role == Role::kKernel && name.path == kKernelPath ? kKernelFile
                                                                                : name.path);
}

Binary BinaryFinder::ChooseAmong(SymdirIndex::Files files, const std::string& recorded_apk) {
  Binary binary;
  for (const File* found : files) {
    const auto file =
        found->apk && found->apk->IsOtherAppThan(recorded_apk) ? nullptr : Open(*found);
    if (!file || !file->has_code()) continue;
    if (binary.code && !AreOneBuild(*binary.code, *file))
      return {.other_build = binary.code, .rivals = {binary.code->path(), file->path()}};
    if (!binary.code || (!binary.debug && file->has_debug_info()))
      binary = {file, file->has_debug_info() ? file : nullptr};
  }
  return binary;
}

Binary BinaryFinder::SearchByName(const BinaryName& name) {
  SymdirIndex::Files files = NamesakesOf(name);
  // Of two builds of a module, the folders may still tell which is meant.
  if (const auto alike = index_.MostLike(name.path); name.role == Role::kModule && !alike.empty())
    files = alike;
  const size_t member = name.path.find("!/");
  const std::string apk = member == std::string::npos ? "" : name.path.substr(0, member);
  const auto [chosen, is_new] = by_name_.try_emplace({files.data(), files.size(), apk});
  if (is_new) chosen->second = ChooseAmong(files, apk);
  if (const auto own = options_.trusts_recorded_paths ? Open({name.path}) : nullptr)
    return {own, own->has_debug_info() ? own : nullptr};
  // What this machine has at the recorded path need not be what a device had there. So it is taken
  // only if the user allows another build, and never without an id.
  if (chosen->second.code || !chosen->second.rivals.empty() || options_.only_symdirs ||
      name.build_id.empty())
    return chosen->second;
  const auto here = Open({name.path});
  if (!here || !here->has_code() || here->machine() == Machine::kOther) return {};
  return {here, here->has_debug_info() ? here : nullptr};
}

std::optional<fs::path> BinaryFinder::Fetch(const std::string& build_id, ServedFile file) {
  if (!WantsDebuginfod() || !HasDebuginfod()) return std::nullopt;
  const auto [answer, is_new] = fetched_.try_emplace({build_id, file});
  if (!is_new) return answer->second;
  options_.on_note(
      fmt::format("Asking the debuginfod servers in $DEBUGINFOD_URLS for the {} of build id {}.",
                  file == ServedFile::kExecutable ? "code" : "debug info", build_id));
  return answer->second = FetchFromDebuginfod(build_id, file);
}

std::shared_ptr<const ElfFile> BinaryFinder::FollowDebugLink(const ElfFile& code) {
  const auto link = code.DebugLink();
  if (!link) return nullptr;
  const auto open = [&](const File& found) {
    auto file = Open(found);
    // The checksum reads the whole file, and other builds have files of the same name.
    // BOLT keeps the link, which then leads to where the code was before.
    const bool may_match = file && file->has_debug_info() &&
                           file->IsRewrittenByBolt() == code.IsRewrittenByBolt() &&
                           (file->build_id().empty() || code.build_id().empty() ||
                            file->build_id() == code.build_id());
    return may_match && file->Checksum() == link->checksum ? file : nullptr;
  };
  const fs::path beside = fs::path(code.path()).parent_path();
  for (const fs::path& path : {beside / link->name, beside / ".debug" / link->name}) {
    const auto id = FileId::Of(path);
    if (!id || (options_.only_symdirs && !index_.Holds(*id))) continue;
    if (auto file = open({path})) return file;
  }
  for (const File* found : index_.Named(fs::path(link->name).filename())) {
    if (auto file = open(*found)) return file;
  }
  return nullptr;
}

std::shared_ptr<const ElfFile> BinaryFinder::FollowSupplementLink(const ElfFile& debug) {
  const auto link = debug.SupplementLink();
  if (!link || link->build_id.empty()) return nullptr;
  const auto open = [&](const File& found) {
    auto file = Open(found);
    return file && file->build_id() == link->build_id ? file : nullptr;
  };
  for (const File* found : index_.WithBuildId(link->build_id)) {
    if (auto file = open(*found)) return file;
  }
  if (options_.only_symdirs) return nullptr;
  std::error_code error;
  std::vector<fs::path> paths = CachePaths(link->build_id);
  paths.push_back(fs::weakly_canonical(debug.path(), error).parent_path() / link->path);
  for (const fs::path& path : paths) {
    if (auto file = open({path})) return file;
  }
  const auto fetched = Fetch(link->build_id, ServedFile::kDebugInfo);
  return fetched ? open({*fetched}) : nullptr;
}

void BinaryFinder::FollowLinks(Binary& binary) {
  if (binary.code && !binary.debug) binary.debug = FollowDebugLink(*binary.code);
  if (binary.debug) binary.supplement = FollowSupplementLink(*binary.debug);
}

Binary BinaryFinder::WithDebugInfo(const std::shared_ptr<const ElfFile>& code) {
  const std::scoped_lock lock(mutex_);
  Binary binary{code, code->has_debug_info() ? code : nullptr};
  for (const File* file : index_.WithBuildId(code->build_id()))
    Consider(*file, code->build_id(), binary);
  FollowLinks(binary);
  return binary;
}

Binary BinaryFinder::Search(const BinaryName& name, Need need) {
  Binary binary = name.build_id.empty() ? Binary() : SearchByBuildId(name, need);
  if (!binary.code) {
    const Binary named = SearchByName(name);
    if (!name.build_id.empty() && !options_.allows_other_build) {
      binary.other_build = named.code ? named.code : named.other_build;
    } else if (named.code && !named.code->build_id().empty()) {
      // Its debug info may be in a file with another name.
      binary = SearchByBuildId({named.code->path(), named.code->build_id(), name.role}, need);
    } else if (named.code || !named.rivals.empty()) {
      binary = {.code = named.code, .debug = named.debug, .rivals = named.rivals};
    }
  }
  if (need == Need::kDebugInfo) FollowLinks(binary);
  return binary;
}

const Binary& BinaryFinder::Find(const BinaryName& name, Need need) {
  const std::scoped_lock lock(mutex_);
  return answers_.Get({name, need}, [&] { return Search(name, need); });
}

const ApkMatch& BinaryFinder::FindApk(const std::string& recorded_path) {
  const std::scoped_lock lock(mutex_);
  return apks_.Get(recorded_path, [&] {
    return MatchApk(index_.ApksNamed(fs::path(recorded_path).filename()), recorded_path);
  });
}

bool BinaryFinder::Reads(FileId file) {
  const std::scoped_lock lock(mutex_);
  return index_.Holds(file) || read_.contains(file);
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

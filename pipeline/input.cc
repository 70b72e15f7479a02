#include "pipeline/input.h"

#include <set>

#include "branchlist/blist_file.h"
#include "io/archive.h"
#include "io/compression.h"
#include "io/file_id.h"
#include "pipeline/read_input.h"
#include "recording/snapshot/snapshot_reader.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kOwnFiles = ".etmprof-";  // Locks and drafts.
// profcollectd puts this into each of its reports.
constexpr std::string_view kReportMark = "usage_setting.txt";

bool IsWanted(const fs::path& member) { return std::ranges::all_of(member, MayBeInput); }

size_t PartsOfDevice(const std::vector<std::string>& members) {
  const size_t inputs = std::ranges::count_if(members, IsWanted);
  if (inputs == 0) throw Error("the archive holds no recording or branch list. Give another");
  return std::ranges::count(members, kReportMark) ? inputs : 1;
}

Digest DigestOfSnapshot(const fs::path& folder) {
  std::set<Digest> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
           folder, fs::directory_options::skip_permission_denied, error)) {
    if (!entry.is_regular_file(error) || !MayBeInput(entry.path().filename())) continue;
    try {
      const SharedBytes file = MapFile(entry.path());
      if (!IsBlist(file.view)) files.insert(Digest::Of(file));
    } catch (const Error&) {
      continue;  // The snapshot's reader says so, if it needs the file.
    }
  }
  std::string all;
  for (const Digest& file : files) all += file.Text();
  return Digest::Of({AsBytes(all)});
}

class Opener {
 public:
  Opener(const std::function<void(Input)>& take,
         const std::function<void(const std::string&)>& on_hidden)
      : take_(take), on_hidden_(on_hidden) {}

  void Open(const fs::path& path) {
    if (IsSnapshot(path)) return take_({path});
    Guarded(path, [&] {
      std::error_code error;
      if (path != "-" && fs::is_directory(path, error))
        throw Error(
            "the folder holds nothing that can be read. If it is not empty, check its permissions");
      Unpack({path, InputFile::Open(path)}, 0);
    });
  }

 private:
  void Take(Input input) {
    is_taking_ = true;
    take_(std::move(input));
    is_taking_ = false;
  }

  // What the taker throws is not this input's problem.
  void Guarded(const fs::path& path, const std::function<void()>& open) {
    try {
      open();
    } catch (const Error& error) {
      if (is_taking_) throw;
      Take({.path = path, .problem = error.what()});
    }
  }

  void Unpack(Input input, int depth) {
    // Both a tar file and one of simpleperf's lists may be compressed with zstd.
    const Bytes start = input.file->Peek(kBytesToRecognise);
    if (IsRecognised(start) && !IsBlist(start) && !AsText(start).starts_with(kZstdMagic))
      return Take(std::move(input));
    const SharedBytes bytes = input.file->ReadToEnd();
    input.file.emplace(bytes);
    if (IsBlist(bytes.view) || !IsArchive(bytes.view)) return Take(std::move(input));

    constexpr int kDeepest = 4;
    if (depth == kDeepest)
      throw Error("passes the limit of {} archives within each other. Unpack some", kDeepest);
    if (depth == 0) budget_ = InflationBudget::ForArchive(bytes.view.size());
    const size_t parts = PartsOfDevice(CheckArchive(bytes, budget_));
    ReadArchive(bytes, [&](const ArchiveMember& member) {
      const fs::path name = MemberPath(input.path, member.name);
      if (std::ranges::any_of(fs::path(member.name), IsHidden)) on_hidden_(name);
      if (!IsWanted(member.name)) return;
      Guarded(name, [&] {
        if (!member.damage.empty())
          throw Error("is damaged in its archive ({}). Copy that again", member.damage);
        Unpack({.path = name, .file = InputFile(member.bytes), .parts_of_device = parts},
               depth + 1);
      });
    });
  }

  const std::function<void(Input)>& take_;
  const std::function<void(const std::string&)>& on_hidden_;
  InflationBudget budget_ =
      InflationBudget::ForArchive(0);  // One for an archive and all within it.
  bool is_taking_ = false;
};

}  // namespace

std::optional<Digest> Input::DigestOfContent() {
  if (!problem.empty() || (file && (file->is_pipe() || file->Peek(1).empty()))) return std::nullopt;
  return file ? Digest::Of(InputFile(*file).ReadToEnd()) : DigestOfSnapshot(path);
}

void OpenInputs(const fs::path& path, const std::function<void(Input)>& take,
                const std::function<void(const std::string&)>& on_hidden) {
  Opener(take, on_hidden).Open(path);
}

bool IsArchiveMember(const fs::path& path) {
  return path.native().find("!/") != std::string::npos && !FileId::Of(path);
}

void ForEachListBeside(const fs::path& path, const std::function<void(Bytes)>& take) {
  const auto take_list = [&](Input input) {
    if (input.file && input.path.extension() == ".blist") take(input.file->ReadToEnd().view);
  };
  if (IsArchiveMember(path))
    return OpenInputs(path.native().substr(0, path.native().find("!/")), take_list);
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(RealPath(path).parent_path(), error)) {
    if (entry.path().extension() == ".blist") OpenInputs(entry.path(), take_list);
  }
}

bool MayBeInput(const fs::path& name) {
  return !IsHidden(name) && !name.native().starts_with(kOwnFiles) && name != kReportMark;
}

bool IsHidden(const fs::path& name) {
  return name.native().starts_with('.') && name != "." && name != ".." &&
         !name.native().starts_with(kOwnFiles);
}

}  // namespace etmprof

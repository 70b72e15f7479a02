#include "etm/input.h"

#include "etm/containers/snapshot_reader.h"
#include "etm/read_input.h"
#include "io/archive.h"
#include "io/compression.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

class Opener {
 public:
  explicit Opener(const std::function<void(Input)>& take) : take_(take) {}

  void Open(const fs::path& path) {
    if (IsSnapshot(path)) return take_({path});
    Guarded(path, [&] {
      std::error_code error;
      if (path != "-" && fs::is_directory(path, error))
        throw Error(
            "the folder holds nothing that can be read. Check the path and its permissions");
      Unpack(path, InputFile::Open(path), 0);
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

  void Unpack(const fs::path& path, InputFile file, int depth) {
    // Both a tar file and one of simpleperf's lists may be compressed with zstd.
    const Bytes start = file.Peek(kBytesToRecognise);
    if (IsRecognised(start) && !AsText(start).starts_with(kZstdMagic))
      return Take({path, std::move(file)});
    const SharedBytes bytes = file.ReadToEnd();
    if (!IsArchive(bytes.view)) return Take({path, InputFile(bytes)});

    constexpr int kDeepest = 4;
    if (depth == kDeepest)
      throw Error("passes the limit of {} archives within each other. Unpack some", kDeepest);
    if (depth == 0) budget_ = (256 << 20) + 100 * bytes.view.size();
    size_t members = 0;
    ReadArchive(bytes, budget_, [&](const ArchiveMember& member) {
      if (std::ranges::any_of(fs::path(member.name), IsBystander)) return;
      ++members;
      const fs::path name = path.string() + "!/" + member.name;
      Guarded(name, [&] {
        if (!member.damage.empty())
          throw Error("is damaged in its archive ({}). Copy that again", member.damage);
        Unpack(name, InputFile(member.bytes), depth + 1);
      });
    });
    if (members == 0) throw Error("the archive holds no recording or branch list. Give another");
  }

  const std::function<void(Input)>& take_;
  uint64_t budget_ = 0;
  bool is_taking_ = false;
};

}  // namespace

std::optional<Digest> Input::Identify() {
  if (!problem.empty() || (file && file->is_pipe())) return std::nullopt;
  std::error_code error;
  return Digest::Of(file ? InputFile(*file).ReadToEnd()
                         : SharedBytes::Own(fs::canonical(path, error).string()));
}

void OpenInputs(const fs::path& path, const std::function<void(Input)>& take) {
  Opener(take).Open(path);
}

bool IsBystander(const fs::path& name) {
  // profcollectd puts the second into each of its reports.
  return (name.string().starts_with('.') && name != "." && name != "..") ||
         name == "usage_setting.txt";
}

}  // namespace etmprof

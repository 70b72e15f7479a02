#include "etm/read_input.h"

#include "branchlist/simpleperf_list.h"
#include "etm/containers/perf_reader.h"
#include "etm/containers/snapshot_reader.h"

namespace etmprof {
namespace {

BranchList ReadBlist(InputFile file, const std::filesystem::path&, const ReadOptions& options) {
  options.processes.RequireNone();
  return ParseBlist(file.ReadToEnd().view, options.decode.wanted);
}

BranchList ReadSimpleperfList(InputFile file, const std::filesystem::path&,
                              const ReadOptions& options) {
  options.processes.RequireNone();
  return ParseSimpleperfList(file.ReadToEnd().view, options.decode.wanted);
}

BranchList ReadPerfData(InputFile file, const std::filesystem::path& path,
                        const ReadOptions& options) {
  return Decode(
      [&](Recording& recording) {
        if (options.libraries_in) recording.libraries_in = options.libraries_in;
        ReadPerf(std::move(file), options.processes, recording, KernelCopy::Beside(path));
      },
      options.decode);
}

struct FileFormat {
  bool (*recognises)(Bytes start);
  BranchList (*read)(InputFile file, const std::filesystem::path&, const ReadOptions& options);
};

constexpr std::array kFileFormats = {
    FileFormat{IsBlist, ReadBlist},
    FileFormat{IsSimpleperfList, ReadSimpleperfList},
    FileFormat{IsPerfFile, ReadPerfData},
};

}  // namespace

BranchList ReadInput(const std::filesystem::path& path, const ReadOptions& options) {
  if (IsSnapshot(path)) {
    return Decode([&](Recording& recording) { ReadSnapshot(path, recording); }, options.decode);
  }
  std::error_code error;
  if (path != "-" && std::filesystem::is_directory(path, error)) {
    throw Error("the folder holds nothing that can be read. Check the path and its permissions");
  }
  InputFile file = InputFile::Open(path);
  const Bytes start = file.Peek(64);
  for (const FileFormat& format : kFileFormats) {
    if (format.recognises(start)) return format.read(std::move(file), path, options);
  }
  if (options.bare && !start.empty()) {
    return Decode(
        [&](Recording& recording) { ReadBareTrace(file.ReadToEnd(), *options.bare, recording); },
        options.decode);
  }
  if (start.size() == 64 && std::ranges::count(start, 0) == 64) {
    throw Error(
        "not a recording: its header is blank, as when simpleperf is killed before it writes one. "
        "Record again, and stop with Ctrl-C or --duration");
  }
  throw Error(
      "{}not a recording or a branch list. Give a perf.data file, a snapshot folder or a .blist "
      "file",
      start.empty() ? "empty, so " : "");
}

}  // namespace etmprof

#include "pipeline/read_input.h"

#include <optional>

#include "branchlist/blist_file.h"
#include "branchlist/simpleperf_list.h"
#include "recording/perf/perf_reader.h"
#include "recording/snapshot/snapshot_reader.h"
#include "spe/decode.h"
#include "store/stored_list.h"

namespace etmprof {
namespace {

// The kernel and its modules are chosen among only once they have been resolved together.
SectionFilter NeededSections(const ReadOptions& options) {
  return [&](const SectionLabel& label) {
    return label.role != Role::kUser || options.decode.wanted(label);
  };
}

Decoded ReadBlist(InputFile file, const std::filesystem::path&, const ReadOptions& options) {
  const SharedBytes bytes = file.ReadToEnd();
  return {ParseBlist(bytes.view, NeededSections(options)),
          ReadCutRecordings(bytes.view, NeededSections(options))};
}

Decoded ReadSimpleperfList(InputFile file, const std::filesystem::path&,
                           const ReadOptions& options) {
  return {ParseSimpleperfList(file.ReadToEnd().view, NeededSections(options))};
}

SpeOptions SpeOptionsOf(const DecodeOptions& decode) {
  SpeOptions options{.threads = decode.threads, .on_progress = decode.on_progress};
  if (!decode.listing) return options;
  options.list = [&listing = *decode.listing](uint32_t cpu, const SpeRecord& record) {
    if (!listing.packets)
      throw Error("SPE samples have no ranges in order. List them with --packets");
    if (listing.Shows(cpu))
      listing.print(fmt::format("cpu {} +{:x}: {}", cpu, record.offset, record.Text()));
  };
  return options;
}

Decoded DecodeRecording(const ReadOptions& options, const std::function<void(Recording&)>& read) {
  Decoded decoded{.is_recording = true};
  Recording recording(options.decode.find_code);
  if (options.find_apk) recording.find_apk = options.find_apk;
  if (options.find_file) recording.find_file = options.find_file;
  if (options.on_read) recording.on_read = options.on_read;
  if (options.on_bad_part) recording.on_bad_part = options.on_bad_part;
  if (options.on_warning) recording.on_warning = options.on_warning;
  recording.weighs_samples = options.weighs_samples;
  EtmDecoder etm(recording, options.decode);
  std::optional<SpeDecoder> spe;  // Made for its first chunk.
  const auto submit = [&](Chunk chunk) {
    if (!spe) spe.emplace(recording, SpeOptionsOf(options.decode));
    spe->Submit(std::move(chunk));
  };
  const auto await = [&] {
    if (spe) spe->Await();
  };
  recording.HandOut(Chunk::Kind::kSpe, {submit, await});
  read(recording);
  etm.Finish();
  if (spe) spe->Finish();
  decoded.list = recording.TakeCounts(options.decode.wanted);
  decoded.opening = recording.opening;
  decoded.kernel_copy = std::move(recording.kernel_copy);
  return decoded;
}

Decoded ReadPerfData(InputFile file, const std::filesystem::path& path,
                     const ReadOptions& options) {
  return DecodeRecording(options, [&](Recording& recording) {
    ReadPerf(std::move(file), options.processes, recording, KernelCopy::Beside(path));
  });
}

struct FileFormat {
  enum Kind { kRecording, kBranchList };

  bool (*recognises)(Bytes start);
  Kind kind;
  Decoded (*read)(InputFile file, const std::filesystem::path&, const ReadOptions& options);
};

constexpr std::array kFileFormats = {
    FileFormat{IsBlist, FileFormat::kBranchList, ReadBlist},
    FileFormat{IsSimpleperfList, FileFormat::kBranchList, ReadSimpleperfList},
    FileFormat{IsPerfFile, FileFormat::kRecording, ReadPerfData},
};

// Null if it has none of them.
const FileFormat* FormatOf(Bytes start) {
  for (const FileFormat& format : kFileFormats) {
    if (format.recognises(start)) return &format;
  }
  return nullptr;
}

}  // namespace

bool IsRecognised(Bytes start) { return FormatOf(start) != nullptr; }

bool IsBranchList(Bytes start) {
  const FileFormat* format = FormatOf(start);
  return format && format->kind == FileFormat::kBranchList;
}

bool IsBranchList(Input& input) {
  return input.file && IsBranchList(input.file->Peek(kBytesToRecognise));
}

Decoded ReadInput(Input input, const ReadOptions& options) {
  if (!input.problem.empty()) throw Error("{}", input.problem);
  const std::filesystem::path& path = input.path;
  if (!input.file) {
    options.processes.RequireNone();
    return DecodeRecording(options, [&](Recording& recording) { ReadSnapshot(path, recording); });
  }
  InputFile& file = *input.file;
  const Bytes start = file.Peek(kBytesToRecognise);
  if (const FileFormat* format = FormatOf(start)) {
    if (format->kind == FileFormat::kBranchList) options.processes.RequireNone();
    return format->read(std::move(file), path, options);
  }
  if (AsText(start).starts_with("\177ELF")) {
    throw Error("not a recording or a branch list, but an ELF file. Give binaries with --symdir");
  }
  if (options.bare && !start.empty()) {
    options.processes.RequireNone();
    return DecodeRecording(options, [&](Recording& recording) {
      ReadBareTrace(file.ReadToEnd(), *options.bare, recording);
    });
  }
  if (std::ranges::count(start, 0) == kBytesToRecognise) {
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

// libFuzzer targets for each parser of our own. FUZZ_TARGET chooses one, and FUZZ_PROGRAM names the
// program that the seeds are trace of. tests/e2e/decoding/fuzz_test.py makes both.
#include <zlib.h>

#include <fstream>

#include "branchlist/blist_file.h"
#include "io/byte_reader.h"
#include "io/compression.h"
#include "pipeline/read_input.h"
#include "proto/branch_list.pb.h"
#include "recording/bare/trace_registers.h"
#include "resolve/resolve.h"
#include "spe/estimate.h"

namespace etmprof {
namespace {

namespace fs = std::filesystem;

const std::shared_ptr<const ElfFile>& Program() {
  static const auto program = TryOpenElf(std::getenv("FUZZ_PROGRAM"));
  return program;
}

void Require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", otherwise);
  std::abort();
}

// Reads, resolves and stores it, as `merge` does. What is stored must read back the same.
void Merge(const fs::path& path, std::optional<InputFile> file, ReadOptions options = {}) {
  static BinaryFinder finder({.symdirs = {Program()->path()}, .only_symdirs = true});
  options.decode.find_code = std::bind_front(FindCode, std::ref(finder));
  const BranchList list =
      Resolver(finder, false).Resolve(ReadInput({path, std::move(file)}, options).list, {});
  try {
    const std::string stored = SerializeBlist(list);
    Require(SerializeBlist(ParseBlist(AsBytes(stored), options.decode.wanted)) == stored,
            "it reads back changed");
  } catch (const Error& error) {
    Require(false, error.what());
  }
}

void AnyFile(Bytes data) { Merge("input", InputFile({data})); }

void Samples(Bytes data) {
  AnyFile(data);
  BranchList list = ReadInput({"input", InputFile({data})}, {}).list;
  for (Section& section : list.sections()) EstimateCounts(section, Program()->CodeByOffset());
}

void Archive(Bytes data) {
  std::ofstream("archive", std::ios::binary) << AsText(data);
  OpenInputs("archive", [](Input input) { input.DigestOfContent(); });
}

// The first byte chooses the trace unit's settings. With its higher bits, only OpenCSD can decode.
ReadOptions Bare(ByteReader& data, bool is_framed) {
  using enum Protocol;
  const uint8_t choice = data.U8();
  TraceUnit unit = TypicalUnit(choice & 4   ? (choice & 1 ? kPtm : kEtmV3)
                               : choice & 1 ? kEte
                                            : kEtmV4);
  if (choice & 2) unit.configr |= TraceUnit::kReturnStackBit;
  if (choice & 8) unit.idr8 = 12;
  if (choice & 16) {  // Q elements.
    unit.configr |= 3 << 13;
    unit.idr0 |= 3 << 15;
  }
  return {.decode = {.piece_size = 512}, .bare = BareTrace{{{Program()}}, is_framed, unit}};
}

template <bool kIsFramed>
void Trace(Bytes bytes) {
  ByteReader data(bytes, "the input");
  const ReadOptions options = Bare(data, kIsFramed);
  Merge("input", InputFile({data.rest()}), options);
}

// The engines need not get over damage in the same way, but trace that is whole has one meaning.
void Engines(Bytes bytes) {
  ByteReader data(bytes, "the input");
  ReadOptions options = Bare(data, false);
  options.decode.engine = Engine::kFast;
  const BranchList fast = ReadInput({"input", InputFile({data.rest()})}, options).list;
  if (fast.TotalLosses() != Losses()) return;
  options.decode.engine = Engine::kOpenCsd;
  const BranchList opencsd = ReadInput({"input", InputFile({data.rest()})}, options).list;
  if (opencsd.TotalLosses() != Losses()) return;
  Require(fast.TotalInstructions() == opencsd.TotalInstructions(), "the engines disagree");
}

// The files in turn, between form feeds. Only the last may have form feeds of its own.
void Snapshot(Bytes data) {
  std::string_view rest = AsText(data);
  fs::create_directories("snapshot");
  for (const std::string_view name :
       {"snapshot.ini", "cpu.ini", "ete.ini", "trace.ini", "code.bin", "trace.bin"}) {
    const std::string_view content =
        rest.substr(0, name == "trace.bin" ? rest.npos : rest.find('\f'));
    std::ofstream(fs::path("snapshot") / name, std::ios::binary) << content;
    rest.remove_prefix(std::min(rest.size(), content.size() + 1));
  }
  Merge("snapshot", std::nullopt);
}

// Chance would never get past zstd and the checksum, so the input is the two messages themselves:
// a length, an index, and the one body that all its sections have.
void Blist(Bytes bytes) {
  ByteReader data(bytes, "the input");
  proto::Index index;
  if (!index.ParseFromString(std::string(AsText(data.Take(data.U16()))))) return;
  const std::string body = Compress(data.rest());
  for (proto::SectionHeader& header : *index.mutable_sections())
    header.set_compressed_size(body.size());
  const std::string packed = Compress(AsBytes(index.SerializeAsString()));
  std::string file = "ETMBLIST";
  AppendValues(file, uint32_t{1}, static_cast<uint32_t>(packed.size()));
  file += packed;
  for (int i = 0; i < index.sections_size(); ++i) file += body;
  AppendValues(file, static_cast<uint32_t>(crc32_z(0, AsBytes(file).data(), file.size())));
  AnyFile(AsBytes(file));
}

const std::map<std::string_view, void (*)(Bytes)> kTargets = {
    {"perf", AnyFile},       {"frames", Trace<true>}, {"packets", Trace<false>},
    {"engines", Engines},    {"snapshot", Snapshot},  {"blist", Blist},
    {"simpleperf", AnyFile}, {"archive", Archive},    {"spe", Samples}};

}  // namespace
}  // namespace etmprof

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto target = etmprof::kTargets.at(std::getenv("FUZZ_TARGET"));
  try {
    target({data, size});
  } catch (const etmprof::Error&) {
    return 0;  // A refusal with a cause is a right answer.
  }
  return 0;
}

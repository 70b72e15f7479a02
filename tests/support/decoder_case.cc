#include "tests/support/decoder_case.h"

#include <gmock/gmock.h>

#include <sstream>

#include "io/error.h"
#include "resolve/resolve.h"
#include "tests/tracegen/packet_writer.h"

namespace etmprof {
namespace {

constexpr uint64_t kLibraryStart = 0x8000, kNoFileStart = 0x10000, kUnmappedStart = 0x20000;

uint64_t Hex(const std::string& text) { return std::stoull(text, nullptr, 16); }

std::vector<std::string> Words(std::string text) {
  std::ranges::replace(text, ';', ' ');
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

Code Assemble(const std::string& source) {
  static const std::map<std::string, uint32_t> kOpcodes = {
      {"nop", 0xd503201f}, {"svc", 0xd4000001}, {"isb", 0xd5033fdf}, {"wfi", 0xd503207f},
      {"br", 0xd61f0000},  {"blr", 0xd63f0000}, {"ret", 0xd65f03c0}, {"eret", 0xd69f03e0}};
  std::map<uint64_t, std::string> parts;
  uint64_t start = 0;
  const std::vector<std::string> words = Words(source);
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->ends_with(':')) {
      start = Hex(*word);
      continue;
    }
    std::string& bytes = parts[start];
    const auto distance = [&] { return (Hex(*++word) - start - bytes.size()) / 4; };
    const uint32_t opcode = *word == "b"              ? 0x14000000 | (distance() & 0x3ffffff)
                            : *word == "bl"           ? 0x94000000 | (distance() & 0x3ffffff)
                            : *word == "b.ne"         ? 0x54000001 | (distance() & 0x7ffff) << 5
                            : word->starts_with("0x") ? Hex(*word)
                                                      : kOpcodes.at(*word);
    AppendValues(bytes, opcode);
  }
  Code code;
  for (const auto& [address, bytes] : parts) code.Add(address, SharedBytes::Own(bytes));
  return code;
}

std::string Spell(const std::string& trace, const TraceUnit& unit) {
  tracegen::PacketWriter out(unit.is_ete(), false);
  for (const std::string& word : Words(trace)) {
    const size_t split = word.find_first_of("@=");
    const std::string verb = word.substr(0, split);
    const uint64_t address = split == std::string::npos ? 0 : Hex(word.substr(split + 1));
    if (verb == "start" || verb == "sync") out.Sync();
    if (verb == "start" || verb == "on") out.TraceOn();
    if (verb == "start" || verb == "ctx" || verb == "el1" || verb == "a32") {
      out.AddressWithContext(address, {1, verb == "el1", verb != "a32"});
    } else if (verb.empty()) {
      out.Address(address);
    } else if (verb == "irq") {
      out.Exception(tracegen::PacketWriter::kInterrupt, address, word[split] == '=');
    } else if (verb == "overflow") {
      out.Overflow();
    } else if (verb == "eret") {
      out.ExceptionReturn();
    } else if (verb.starts_with("0x")) {
      out.Put({static_cast<uint8_t>(Hex(verb))});
    } else if (verb.find_first_not_of("EN") == std::string::npos) {
      for (const char atom : verb) out.Atom(atom == 'E');
    } else if (verb != "sync" && verb != "on") {
      throw Error("unknown word in a trace: {}", word);
    }
  }
  out.Flush();
  return out.bytes;
}

std::vector<std::string> CountsOf(const BranchList& list) {
  const auto end = [](uint64_t address) {
    return Branch::IsAddress(address)    ? fmt::format("{:x}", address)
           : address == Branch::kOutside ? "outside"
                                         : "unknown";
  };
  std::vector<std::string> words;
  for (const Section& section : list.sections()) {
    for (const auto& [range, count] : section.ranges) {
      words.push_back(fmt::format("{:x}-{:x}:{}", range.first, range.last, count));
    }
    for (const auto& [branch, count] : section.branches) {
      words.push_back(fmt::format("{}->{}:{}", end(branch.from), end(branch.to), count));
    }
  }
  for (const auto& [cause, count] : list.TotalLosses().Rows()) {
    words.push_back(fmt::format("lost:{}:{}", cause.name, count));
  }
  return words;
}

}  // namespace

void Check(const DecoderCase& test, const DecoderRun& run) {
  SCOPED_TRACE(fmt::format("engine {}, code {}, {}", static_cast<int>(run.engine),
                           run.code_comes_late ? "late" : "early",
                           run.is_padded ? "padded" : "bare"));
  Code code = Assemble(test.code);
  const auto read = [&](Recording& recording) {
    const auto map = [&](uint64_t start, uint64_t end, Owner owner) {
      recording.spaces.MapCode(1, {{start}, {end - 1}, owner}, {});
    };
    map(0, kLibraryStart, {&recording.BinaryFor({"app"})});
    map(kLibraryStart, kNoFileStart, {&recording.BinaryFor({"library"})});
    map(kNoFileStart, kUnmappedStart, {.loss = Loss::kNoFile});
    const std::string padding(run.is_padded ? 100 : 0, test.unit.is_ete() ? 0x70 : 0);
    recording.Submit({.bytes = SharedBytes::Own(Spell(test.trace, test.unit) + padding),
                      .kind = Chunk::Kind::kCoreSightRaw,
                      .sources = std::make_shared<TraceSources>(TraceSources{{0, {test.unit}}})});
  };
  DecodeOptions options{.engine = run.engine};
  if (!run.code_comes_late) options.find_code = [&](const SectionLabel&) { return code; };

  BranchList list = Decode(read, options);
  for (Section& section : list.TakeSections()) {
    ResolvePaths(section, code);
    list.Add(std::move(section));
  }
  EXPECT_THAT(CountsOf(list), testing::UnorderedElementsAreArray(Words(test.counts)));
}

void Check(const DecoderCase& test, const std::vector<Engine>& engines) {
  for (const Engine engine : engines) {
    for (const bool late : {false, true}) {
      Check(test, {engine, late});
      if (engine != Engine::kOpenCsd) Check(test, {engine, late, false});
    }
  }
}

}  // namespace etmprof

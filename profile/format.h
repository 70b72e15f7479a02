// The profile formats. A new one is one file that defines a Write function, and one row in
// format.cc.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/shell_word.h"
#include "symbolize/code/execution.h"
#include "symbolize/counts/source_profile.h"

namespace etmprof {

class TracedCalls;

// One binary, with as much as its format needs.
struct Subject {
  const Section* section;
  std::unique_ptr<const Execution> execution;  // Null if the format needs only addresses.
  SourceProfile source;                        // Empty unless it needs lines.
  // For a binary that BOLT rewrote: the original, if it was found, and the section if it is that
  // one's.
  const Binary* before_bolt = nullptr;
  std::unique_ptr<const Section> translated;
};

struct ProfileOptions {
  std::string file;                 // Where the profile goes, as a word for a shell.
  std::optional<bool> symbol_list;  // Absent unless the user chose.
  bool compress = false;
  bool md5 = false;
  bool flow_sensitive = false;
  bool by_context = false;
  size_t threads = 1;
  int bolt_version = 22;
  int gcc_version = 0;  // 0 for the one that built the binary.
  TracedCalls* calls = nullptr;
  std::string call;  // NAME or NAME:N, or empty for all.
};

struct ProfileFile {
  std::string content;
  std::string symbol_order;        // A second file, if the format has one. kOrderSuffix names it.
  std::vector<std::string> notes;  // For the user.
  std::vector<std::string> usage;  // The commands that use the file, in turn.
};
inline constexpr std::string_view kOrderSuffix = ".order";

struct Format {
  // From kCode on, a binary that BOLT rewrote stands for its original.
  enum class Needs { kAddresses, kTracedCode, kCode, kSymbols, kLines, kLinesOrProbes };
  // What decoding must keep of the order in which things ran.
  enum class Order { kNone, kStacks, kFirstRuns, kCalls };
  using Writer = ProfileFile(std::span<Subject> subjects, const ProfileOptions& options);

  std::string_view name;
  std::string_view extension;
  Needs needs;
  bool holds_several_binaries;
  Writer* write;
  // Throws if a binary lacks something more that this format needs.
  void (*check)(const Subject&) = nullptr;
  Order order = Order::kNone;
  bool may_be_flat = false;  // It is of use without stacks, where samples give none.

  // Whether counts are by function, so that builds of one program can be summed.
  bool is_by_function() const { return needs >= Needs::kLines; }
};

// The first is the default.
std::span<const Format> Formats();
const Format& FormatNamed(std::string_view name);
// Only `inject` writes it.
const Format& SimpleperfBoltFormat();

Format::Writer WriteLlvmBinary, WriteLlvmText, WriteAutoFdo, WriteProfgen, WriteBolt, WriteGcov,
    WritePropeller, WriteSymbolOrder, WriteSimpleperfBolt, WriteFolded, WritePprof,
    WriteStartupOrder, WriteTimeline, WriteLcov;
void CheckForBolt(const Subject& subject);
void CheckForPropeller(const Subject& subject);
void CheckForSymbolOrder(const Subject& subject);
void CheckForLcov(const Subject& subject);

}  // namespace etmprof

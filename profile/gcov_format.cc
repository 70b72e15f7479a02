// Counts as each version of GCC's -fauto-profile wants them.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "profile/builder.h"
#include "profile/compiler_flags.h"
#include "profile/format.h"
#include "profile/gcov_file.h"
#include "profile/sum_sources.h"

namespace etmprof {
namespace {

constexpr int kFirstWithDiscriminators = 13, kFirstThatOutlines = 16, kFirstThatKeepsNames = 16;

// GCC 12 drops discriminators and lets a line's last record win, so it gets one: the largest.
FunctionProfile WithDiscriminatorsUpTo(uint32_t largest, const FunctionProfile& in) {
  const auto place = [&](Location at) {
    return Location{at.line_offset, at.discriminator <= largest ? at.discriminator : 0};
  };
  FunctionProfile out{.head = in.head, .is_promoted = in.is_promoted, .file = in.file};
  for (const auto& [at, line] : in.lines) {
    FunctionProfile::Line& merged = out.lines[place(at)];
    merged.count = std::max(merged.count, line.count);
    for (const auto& [callee, count] : line.call_targets) AddTo(merged.call_targets[callee], count);
    merged.count = std::max(merged.count, merged.Calls());  // Else GCC distrusts the targets.
  }
  for (const auto& [site, callee] : in.inlined)
    out.inlined[{place(site.first), site.second}].Add(WithDiscriminatorsUpTo(largest, callee));
  return out;
}

// An inlined copy has no head count, so its first line stands in.
uint64_t EntriesOf(const FunctionProfile& copy) {
  std::map<uint32_t, uint64_t> by_line;
  const auto note = [&](Location at, uint64_t count) {
    by_line[at.line_offset] = std::max(by_line[at.line_offset], count);
  };
  for (const auto& [at, line] : copy.lines) note(at, line.count);
  for (const auto& [site, callee] : copy.inlined) note(site.first, EntriesOf(callee));
  return by_line.empty() ? 0 : by_line.begin()->second;
}

// GCC applies the profile before most of its inlining. Until version 16 it then loses the counts of
// each inlined copy, and takes the call, which has no instructions of its own, for cold. So the
// call gets a count, and the copy also counts in its function.
//
// The copy of a promoted call's target only does that, and becomes a target of the call again. From
// a nested one GCC would promote the call before it has counts, and take both ways for equally hot.
void AddOutlinedCopies(FunctionProfile& caller, std::map<std::string, FunctionProfile>& outlined) {
  for (auto& [site, copy] : caller.inlined) {
    uint64_t entries = EntriesOf(copy);
    FunctionProfile::Line& call =
        caller.lines.try_emplace(site.first, FunctionProfile::Line{entries}).first->second;
    if (copy.is_promoted && entries) {
      entries = std::max(entries, call.count - std::min(call.count, call.Calls()));
      AddTo(call.call_targets[site.second], entries);
    }
    AddOutlinedCopies(copy, outlined);
    outlined[site.second].Add(copy);
    AddTo(outlined[site.second].head, entries);
  }
  std::erase_if(caller.inlined, [](const auto& entry) { return entry.second.is_promoted; });
}

// The names of callees are cut too.
void CutNames(SourceProfile& profile) {
  profile.ShareRecords(RecordInEarlyGcc);
  std::map<std::string, std::string> records;
  for (const auto& entry : profile.Weights()) {
    const std::string_view record = RecordInEarlyGcc(entry.first);
    if (record != entry.first) records[entry.first] = record;
  }
  profile.Rename(records);
}

// GCC 16 takes the record whose file is its own. It merges those that are spelt alike first, and
// later strips this suffix.
void NameNamesakesApart(SourceProfile& profile) {
  for (auto& [name, function] : profile.functions) {
    if (!profile.namesakes.contains(name)) function.file.clear();
  }
  size_t number = 0;
  for (auto& [name, function] : std::exchange(profile.namesakes, {}))
    profile.functions[fmt::format("{}.lto_priv.{}", name, ++number)] = std::move(function);
}

}  // namespace

ProfileFile WriteGcov(std::span<Subject> subjects, const ProfileOptions& options) {
  ProfileFile file;
  const Compiler builder = BuilderOf(subjects);
  SourceProfile profile = SumSources(subjects);
  int latest = 0;
  for (const auto& [compiler, code] : profile.code_by_compiler)
    latest = std::max(latest, compiler.is_gcc() ? compiler.version : 0);
  const int gcc = options.gcc_version ? options.gcc_version : std::max(kOldestGcc, latest);
  // Only GCC's own discriminators mean anything to it.
  const bool has_discriminators = std::min(gcc, latest) >= kFirstWithDiscriminators;
  (gcc < kFirstThatKeepsNames ? CutNames : NameNamesakesApart)(profile);
  for (auto& [name, function] : profile.functions)
    function = WithDiscriminatorsUpTo(has_discriminators ? 0xffff : 0, function);
  if (gcc < kFirstThatOutlines) {
    SourceProfile outlined;
    for (auto& entry : profile.functions) AddOutlinedCopies(entry.second, outlined.functions);
    profile.Add(std::move(outlined));
  }
  file.content = SerializeGcov(profile, GcovVersionFor(gcc));
  file.notes.push_back(fmt::format("It is for GCC {}. --gcc-version chooses another.", gcc));
  if (builder.is_llvm())
    file.notes.push_back(
        fmt::format("The binary is from {}, which needs --format llvm.", builder.name()));
  file.usage = {CommandThatUses(options.file)};
  return file;
}

}  // namespace etmprof

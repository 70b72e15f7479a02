// The file of GCC's -fauto-profile. docs/compilers.md gives its layout, and what each GCC reads.
#include "profile/gcov_format.h"

#include <fmt/core.h>

#include "profile/builder.h"
#include "profile/compiler_flags.h"
#include "profile/format.h"
#include "profile/sum_sources.h"

namespace etmprof {
namespace {

constexpr int kFirstWithDiscriminators = 13, kFirstThatOutlines = 16;

// GCC 12 drops discriminators and lets a line's last record win, so it gets one: the largest.
FunctionProfile WithDiscriminatorsUpTo(uint32_t largest, const FunctionProfile& in) {
  const auto place = [&](Location at) {
    return Location{at.line_offset, at.discriminator <= largest ? at.discriminator : 0};
  };
  FunctionProfile out{.head = in.head};
  for (const auto& [at, line] : in.lines) {
    FunctionProfile::Line& merged = out.lines[place(at)];
    merged.count = std::max(merged.count, line.count);
    for (const auto& [callee, count] : line.call_targets) AddTo(merged.call_targets[callee], count);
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
void AddOutlinedCopies(FunctionProfile& caller, std::map<std::string, FunctionProfile>& outlined) {
  for (auto& [site, copy] : caller.inlined) {
    const uint64_t entries = EntriesOf(copy);
    caller.lines.try_emplace(site.first, FunctionProfile::Line{entries});
    AddOutlinedCopies(copy, outlined);
    outlined[site.second].Add(copy);
    AddTo(outlined[site.second].head, entries);
  }
}

class GcovWriter {
 public:
  explicit GcovWriter(bool is_version3) : is_version3_(is_version3) { IndexOf(""); }

  void Add(const std::string& name, const FunctionProfile& function) {
    ++functions_;
    most_entries_ = std::max(most_entries_, Signed(function.head));
    AppendValues(body_, Signed(function.head));
    if (is_version3_) AppendValues(body_, uint64_t{0});  // When it first ran is not known.
    AddInstance(name, function);
  }

  std::string Finish() {
    constexpr uint32_t kMagic = 0x67636461, kNamesTag = 0xaa000000, kFunctionsTag = 0xac000000,
                       kModulesTag = 0xae000000, kNoLength = 0, kNoSourceFile = UINT32_MAX;
    std::string file;
    AppendValues(file, kMagic, is_version3_ ? 3U : 2U, 0U);
    if (is_version3_) AppendSummary(file);
    AppendValues(file, kNamesTag, kNoLength);
    if (is_version3_) AppendValues(file, 0U);  // Source files.
    AppendValues(file, static_cast<uint32_t>(names_.size()));
    for (const std::string* name : names_) {
      AppendValues(file, static_cast<uint32_t>(name->size() + 1));
      file.append(*name).push_back('\0');
      if (is_version3_) AppendValues(file, kNoSourceFile);
    }
    AppendValues(file, kFunctionsTag, kNoLength, functions_);
    file += body_;
    AppendValues(file, kModulesTag, kNoLength, 0U);
    return file;
  }

 private:
  // GCC's counts are signed, and it adds them up.
  static uint64_t Signed(uint64_t count) { return std::min(count, uint64_t{1} << 56); }
  static uint32_t Packed(Location at) { return at.line_offset << 16 | at.discriminator; }

  uint32_t IndexOf(const std::string& name) {
    const auto [entry, is_new] = indexes_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(&entry->first);
    return entry->second;
  }

  void AddInstance(const std::string& name, const FunctionProfile& function) {
    constexpr uint32_t kIndirectCallTargets = 7;
    AppendValues(body_, IndexOf(name), static_cast<uint32_t>(function.lines.size()),
                 static_cast<uint32_t>(function.inlined.size()));
    for (const auto& [at, line] : function.lines) {
      counts_.push_back(Signed(line.count));
      AppendValues(body_, Packed(at), static_cast<uint32_t>(line.call_targets.size()),
                   counts_.back());
      for (const auto& [callee, count] : line.call_targets)
        AppendValues(body_, kIndirectCallTargets, uint64_t{IndexOf(callee)}, Signed(count));
    }
    for (const auto& [site, callee] : function.inlined) {
      AppendValues(body_, Packed(site.first));
      AddInstance(site.second, callee);
    }
  }

  // For each share of execution, in millionths: the least count within it, and how many are.
  void AppendSummary(std::string& file) {
    constexpr uint32_t kSummaryTag = 0xa8000000;
    constexpr auto kShares =
        std::to_array<uint32_t>({10000, 100000, 200000, 300000, 400000, 500000, 600000, 700000,
                                 800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999});
    std::ranges::sort(counts_, std::greater());
    uint64_t total = 0, sum = 0, taken = 0;
    for (const uint64_t count : counts_) AddTo(total, count);
    AppendValues(file, kSummaryTag, total, counts_.empty() ? 0 : counts_[0], most_entries_,
                 uint64_t{counts_.size()}, uint64_t{functions_}, uint64_t{kShares.size()});
    for (const uint32_t share : kShares) {
      while (__uint128_t{sum} * 1000000 < __uint128_t{total} * share) AddTo(sum, counts_[taken++]);
      AppendValues(file, share, taken ? counts_[taken - 1] : 0, taken);
    }
  }

  const bool is_version3_;
  std::map<std::string, uint32_t> indexes_;
  std::vector<const std::string*> names_;
  std::string body_;
  uint32_t functions_ = 0;
  uint64_t most_entries_ = 0;
  std::vector<uint64_t> counts_;
};

}  // namespace

ProfileFile WriteGcov(std::span<Subject> subjects, const ProfileOptions& options) {
  ProfileFile file;
  const Compiler builder = BuilderOf(subjects);
  SourceProfile profile = SumSources(subjects, file.notes);
  int latest = 0;
  for (const auto& [compiler, code] : profile.code_by_compiler)
    latest = std::max(latest, compiler.is_gcc() ? compiler.version : 0);
  const int gcc = options.gcc_version ? options.gcc_version : std::max(kOldestGcc, latest);
  // Only GCC's own discriminators mean anything to it.
  const bool has_discriminators = std::min(gcc, latest) >= kFirstWithDiscriminators;
  if (gcc < kFirstThatOutlines) {
    SourceProfile outlined;
    for (auto& entry : profile.functions) AddOutlinedCopies(entry.second, outlined.functions);
    profile.Add(std::move(outlined));
  }
  GcovWriter writer(GcovVersionFor(gcc) == 3);
  for (const auto& [name, function] : profile.functions)
    writer.Add(name, WithDiscriminatorsUpTo(has_discriminators ? 0xffff : 0, function));
  file.content = writer.Finish();
  file.notes.push_back(fmt::format("It is for GCC {}. --gcc-version chooses another.", gcc));
  if (builder.is_llvm())
    file.notes.push_back(
        fmt::format("The binary is from {}, which needs --format llvm.", builder.name()));
  file.usage = {"gcc -O2 " +
                FlagsFor({Compiler::Family::kGcc, gcc}, {ProfileKind::kGcov}, options.file)};
  return file;
}

}  // namespace etmprof

// LLVM's sample profiles, through LLVM's own writer.
#include <llvm/ProfileData/SampleProfWriter.h>
#include <llvm/Support/Discriminator.h>

#include <mutex>

#include "io/error.h"
#include "profile/builder.h"
#include "profile/compiler_flags.h"
#include "profile/format.h"
#include "profile/profile_kinds.h"
#include "profile/sum_sources.h"

namespace etmprof {
namespace {

namespace sample = llvm::sampleprof;

// clang keeps weights in 32 bits and corrupts them without a word past that. It also adds counts
// up as it inlines, so this leaves it room.
constexpr uint64_t kLargestCount = uint64_t{1} << 30;

void Scale(SourceProfile& profile, std::vector<std::string>& notes) {
  uint64_t largest = 0;
  for (const auto& entry : profile.functions)
    largest = std::max(largest, entry.second.LargestCount());
  if (largest <= kLargestCount) return;
  const uint64_t divisor = (largest - 1) / kLargestCount + 1;
  for (auto& entry : profile.functions) {
    entry.second.Divide(divisor);
    entry.second.RaiseLinesToCalls();
  }
  notes.push_back(fmt::format(
      "Counts are scaled down by a factor of {}, to fit clang's 32-bit weights.", divisor));
}

void NoteLegacyRustNames(const SourceProfile& profile, std::vector<std::string>& notes) {
  double lost = 0;
  for (const auto& [name, function] : profile.functions) {
    // Then any legacy names are the standard library's, which is not compiled again.
    if (ShowsRustV0(name)) return;
    if (IsLegacyRustNameWithDot(name)) lost += static_cast<double>(function.total);
  }
  if (const double share = lost / profile.Total(); share >= 0.01) {
    notes.push_back(
        fmt::format("rustc cannot look up {:.0f}% of this profile, whose names have dots. Build "
                    "with -Csymbol-mangling-version=v0, and record again.",
                    100 * share));
  }
}

// Before it optimises, clang sums the records that differ only in their flow-sensitive bits. Most
// are parts of one execution of the line, so that sum is a multiple of the truth. Its late passes
// make up for that only if the traced build was optimised as the new one is.
void KeepBusiestCopies(FunctionProfile& function) {
  const auto base_of = [](Location at) {
    return Location{at.line_offset, at.discriminator & llvm::getN1Bits(llvm::getBaseFSBitEnd())};
  };
  for (const auto& [at, copy] : std::exchange(function.lines, {})) {
    FunctionProfile::Line& line = function.lines[base_of(at)];
    line.count = std::max(line.count, copy.count);
    for (const auto& [callee, count] : copy.call_targets) AddTo(line.call_targets[callee], count);
  }
  for (auto& entry : function.inlined) KeepBusiestCopies(entry.second);
}

// `out` refers to the strings of `name` and `in`.
void Convert(const std::string& name, const FunctionProfile& in, bool asks_to_inline,
             sample::FunctionSamples& out) {
  out.setFunction(sample::FunctionId(name));
  out.addTotalSamples(in.total);
  out.addHeadSamples(in.head);
  out.setFunctionHash(in.checksum);
  for (const auto& [at, line] : in.lines) {
    out.addBodySamples(at.line_offset, at.discriminator, line.count);
    for (const auto& [callee, count] : line.call_targets) {
      out.addCalledTargetSamples(at.line_offset, at.discriminator, sample::FunctionId(callee),
                                 count);
    }
  }
  for (const auto& [site, callee] : in.inlined) {
    auto& callees = out.functionSamplesAt({site.first.line_offset, site.first.discriminator});
    sample::FunctionSamples& copy = callees[sample::FunctionId(site.second)];
    Convert(site.second, callee, asks_to_inline, copy);
    if (asks_to_inline && callee.total)
      copy.getContext().setAttribute(sample::ContextShouldBeInlined);
    if (callee.is_copy) copy.getContext().setAttribute(sample::ContextDuplicatedIntoBase);
  }
}

// With hashed names LLVM's writer cannot see that some are unique, and leaves the flag out that
// says so. clang would then strip that suffix from its static functions, and find none of them.
class HashingWriter : public sample::SampleProfileWriterExtBinary {
 public:
  HashingWriter(std::unique_ptr<llvm::raw_ostream>& stream, const SourceProfile& profile)
      : SampleProfileWriterExtBinary(stream) {
    Format = sample::SPF_Ext_Binary;
    setUseMD5();
    for (const auto& entry : profile.Weights()) {
      if (entry.first.find(kUniqueSuffix) != std::string::npos)
        addSectionFlag(sample::SecNameTable, sample::SecNameTableFlags::SecFlagUniqSuffix);
    }
  }
};

ProfileFile Write(std::span<Subject> subjects, const ProfileOptions& options,
                  sample::SampleProfileFormat format) {
  ProfileFile file;
  const Compiler builder = BuilderOf(subjects);
  for (Subject& subject : subjects) {
    subject.source.ShareRecords(RecordInLlvm);
    if (subject.source.has_flow_sensitive_discriminators && !options.flow_sensitive) {
      for (auto& entry : subject.source.functions) KeepBusiestCopies(entry.second);
    }
    for (auto& entry : subject.source.functions) entry.second.RaiseLinesToCalls();
  }
  SourceProfile profile = SumSources(subjects);
  profile.ShareRecords(RecordInLlvm);
  if (profile.has_flow_sensitive_discriminators && !options.flow_sensitive) {
    profile.has_flow_sensitive_discriminators = false;
    file.notes.emplace_back(
        "Flow-sensitive discriminators are left out. If the traced binary was itself built with a "
        "profile and -mllvm -improved-fs-discriminator, keep them with --flow-sensitive.");
  }
  NoteLegacyRustNames(profile, file.notes);
  Scale(profile, file.notes);
  if (builder.is_gcc()) {
    file.notes.emplace_back("The binary is from GCC, which needs --format gcov.");
  } else if (subjects[0].section->label.role != Role::kUser && format != sample::SPF_Text) {
    file.usage = {
        fmt::format("make LLVM=1 CLANG_AUTOFDO_PROFILE=\"$(realpath {})\"", options.file)};
  } else {
    file.usage = {CommandThatUses(options.file)};
  }

  sample::SampleProfileMap functions;
  for (const auto& [name, function] : profile.functions) {
    Convert(name, function, profile.is_pre_inlined, functions.create(sample::SampleContext(name)));
    if (options.md5 && ShowsRustV0(name))
      functions.create(sample::SampleContext(llvm::StringRef(kRustV0Marker)));
  }
  sample::ProfileSymbolList symbols;
  for (const std::string& name : profile.never_run) symbols.add(name);

  llvm::SmallString<0> content;
  std::unique_ptr<llvm::raw_ostream> stream = std::make_unique<llvm::raw_svector_ostream>(content);
  if (format == sample::SPF_Text && profile.has_flow_sensitive_discriminators)
    *stream << kFlowSensitiveComment << '\n';
  const std::unique_ptr<sample::SampleProfileWriter> writer =
      options.md5 ? std::make_unique<HashingWriter>(stream, profile)
                  : std::move(*sample::SampleProfileWriter::create(stream, format));
  // The writer takes these from globals.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  sample::FunctionSamples::ProfileIsFS = profile.has_flow_sensitive_discriminators;
  sample::FunctionSamples::ProfileIsProbeBased = profile.is_probe_based;
  sample::FunctionSamples::ProfileIsPreInlined = profile.is_pre_inlined;
  if (symbols.size()) writer->setProfileSymbolList(&symbols);
  if (options.compress) writer->setToCompressAllSections();
  if (const std::error_code error = writer->write(functions)) {
    throw Error("LLVM cannot write the profile: {}. Try another --format", error.message());
  }
  file.content = content.str();
  return file;
}

}  // namespace

ProfileFile WriteLlvmBinary(std::span<Subject> subjects, const ProfileOptions& options) {
  return Write(subjects, options, sample::SPF_Ext_Binary);
}
ProfileFile WriteLlvmText(std::span<Subject> subjects, const ProfileOptions& options) {
  return Write(subjects, options, sample::SPF_Text);
}

}  // namespace etmprof

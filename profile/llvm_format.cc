// LLVM's sample profiles, through LLVM's own writer.
#include <llvm/ProfileData/SampleProfWriter.h>

#include <mutex>

#include "io/error.h"
#include "profile/format.h"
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

// `out` refers to the strings of `name` and `in`.
void Convert(const std::string& name, const FunctionProfile& in, sample::FunctionSamples& out) {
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
    Convert(site.second, callee, callees[sample::FunctionId(site.second)]);
  }
}

std::string Usage(const Subject& subject, const SourceProfile& profile, bool is_text,
                  const std::string& file) {
  if (subject.section->label.role != Role::kUser && !is_text)
    return fmt::format("make LLVM=1 CLANG_AUTOFDO_PROFILE=\"$(realpath {})\"", file);
  std::string usage = profile.is_probe_based ? "clang -g -fpseudo-probe-for-profiling"
                                             : "clang -fdebug-info-for-profiling";
  if (profile.has_flow_sensitive_discriminators)
    usage += is_text ? " -mllvm -enable-fs-discriminator -mllvm -profile-isfs"
                     : " -mllvm -enable-fs-discriminator";
  return usage + " -fprofile-sample-use=" + file;
}

ProfileFile Write(std::span<Subject> subjects, const ProfileOptions& options,
                  sample::SampleProfileFormat format) {
  ProfileFile file;
  for (Subject& subject : subjects) {
    for (auto& entry : subject.source.functions) entry.second.RaiseLinesToCalls();
  }
  SourceProfile profile = SumSources(subjects, file.notes);
  Scale(profile, file.notes);
  file.usage = {Usage(subjects[0], profile, format == sample::SPF_Text, options.file)};

  sample::SampleProfileMap functions;
  for (const auto& [name, function] : profile.functions) {
    Convert(name, function, functions.create(sample::SampleContext(name)));
  }
  sample::ProfileSymbolList symbols;
  for (const std::string& name : profile.compiled_functions) symbols.add(name);

  llvm::SmallString<0> content;
  std::unique_ptr<llvm::raw_ostream> stream = std::make_unique<llvm::raw_svector_ostream>(content);
  const auto writer = std::move(*sample::SampleProfileWriter::create(stream, format));
  // The writer takes these from globals.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  sample::FunctionSamples::ProfileIsFS = profile.has_flow_sensitive_discriminators;
  sample::FunctionSamples::ProfileIsProbeBased = profile.is_probe_based;
  if (options.symbol_list) writer->setProfileSymbolList(&symbols);
  if (options.compress) writer->setToCompressAllSections();
  if (options.md5) writer->setUseMD5();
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

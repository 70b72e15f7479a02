// LLVM's sample profiles, through LLVM's own writer.
#include <llvm/ProfileData/SampleProfWriter.h>

#include "io/error.h"
#include "profile/format.h"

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

ProfileFile Write(std::span<Subject> subjects, sample::SampleProfileFormat format) {
  ProfileFile file;
  SourceProfile profile;
  size_t functions_in_all = 0;
  for (Subject& subject : subjects) {
    functions_in_all += subject.source.functions.size();
    profile.Add(std::move(subject.source));
  }
  if (functions_in_all > profile.functions.size()) {
    file.notes.emplace_back(
        "Functions with one name in several binaries are summed. If those are different programs, "
        "use -o DIR/ or --binary.");
  }
  Scale(profile, file.notes);

  sample::SampleProfileMap functions;
  for (const auto& [name, function] : profile.functions) {
    Convert(name, function, functions.create(sample::SampleContext(name)));
  }
  sample::FunctionSamples::ProfileIsFS = profile.has_flow_sensitive_discriminators;
  if (profile.has_flow_sensitive_discriminators) {
    file.notes.push_back(fmt::format(
        "The profile has flow-sensitive discriminators: add -mllvm -enable-fs-discriminator{}.",
        format == sample::SPF_Text ? " -mllvm -profile-isfs" : ""));
  }

  llvm::SmallString<0> content;
  std::unique_ptr<llvm::raw_ostream> stream = std::make_unique<llvm::raw_svector_ostream>(content);
  auto writer = sample::SampleProfileWriter::create(stream, format);
  if (const std::error_code error = writer ? (*writer)->write(functions) : writer.getError()) {
    throw Error("LLVM cannot write the profile: {}. Try another --format", error.message());
  }
  file.content = content.str();
  return file;
}

}  // namespace

ProfileFile WriteLlvmBinary(std::span<Subject> subjects) {
  return Write(subjects, sample::SPF_Ext_Binary);
}
ProfileFile WriteLlvmText(std::span<Subject> subjects) { return Write(subjects, sample::SPF_Text); }

}  // namespace etmprof

// The text that `simpleperf inject` writes for AutoFDO's tools: ranges and branches by file offset.
#include <fmt/compile.h>

#include "io/printable.h"
#include "profile/format.h"

namespace etmprof {
namespace {

void Append(const Section& section, std::string& text) {
  // The format has no branches from outside, and one target, 0, for outside and unknown alike.
  Counts<Branch> branches;
  for (const auto& [branch, count] : section.branches) {
    if (!Branch::IsAddress(branch.from)) continue;
    branches.Add({branch.from, Branch::IsAddress(branch.to) ? branch.to : 0}, count);
  }

  const auto out = std::back_inserter(text);
  fmt::format_to(out, "{}\n", section.ranges.size());
  for (const auto& [range, count] : section.ranges) {
    fmt::format_to(out, FMT_COMPILE("{:x}-{:x}:{}\n"), range.first, range.last, count);
  }
  fmt::format_to(out, "0\n{}\n", branches.size());  // No sampled addresses.
  for (const auto& [branch, count] : branches) {
    fmt::format_to(out, FMT_COMPILE("{:x}->{:x}:{}\n"), branch.from, branch.to, count);
  }
  fmt::format_to(out, "// build_id: 0x{:0<40}\n// {}\n\n", section.label.build_id,
                 Printable(section.label.path));
}

}  // namespace

ProfileFile WriteAutoFdo(std::span<Subject> subjects, const ProfileOptions& options) {
  ProfileFile file{
      .usage = {"create_llvm_prof --profiler=text --binary=BINARY --out=PROFILE --profile=" +
                options.file}};
  if (subjects.size() > 1) {
    file.content = "// Please split this file. AutoFDO only accepts profile for one binary.\n";
    file.notes.emplace_back(
        "AutoFDO's tools read one binary at a time: -o DIR/ writes a file each.");
  }
  for (const Subject& subject : subjects) Append(*subject.section, file.content);
  return file;
}

}  // namespace etmprof

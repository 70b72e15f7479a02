// The text that `simpleperf inject` writes for AutoFDO's tools: ranges and branches by file offset.
#include "io/build_id.h"
#include "io/printable.h"
#include "profile/count_lines.h"
#include "profile/format.h"

namespace etmprof {
namespace {

// The format has no branches from outside, and one target, 0, for outside and unknown alike.
Counts<Branch> BranchesOf(const Section& section) {
  Counts<Branch> inside, leaving;  // Apart, each is in order already.
  for (const auto& [branch, count] : section.branches) {
    if (!Branch::IsAddress(branch.from)) continue;
    if (Branch::IsAddress(branch.to)) {
      inside.Add(branch, count);
    } else {
      leaving.Add({branch.from, 0}, count);
    }
  }
  inside.Settle();
  inside.Add(std::move(leaving));
  return inside;
}

void Append(const Section& section, std::string& text) {
  AppendCountLines(section.ranges, text);
  text += "0\n";  // No sampled addresses.
  AppendCountLines(BranchesOf(section), text);
  text += fmt::format("// build_id: 0x{}\n// {}\n\n", PaddedBuildId(section.label.build_id),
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

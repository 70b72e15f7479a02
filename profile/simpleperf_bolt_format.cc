// The text of `simpleperf inject --output bolt`: each range and branch as a record of its own.
#include <fmt/compile.h>

#include "io/build_id.h"
#include "io/printable.h"
#include "profile/format.h"

namespace etmprof {

ProfileFile WriteSimpleperfBolt(std::span<Subject> subjects, const ProfileOptions&) {
  ProfileFile file;
  if (subjects.size() > 1)
    file.content = "// Please split this file. BOLT only accepts profile for one binary.\n";
  const auto out = std::back_inserter(file.content);
  for (const Subject& subject : subjects) {
    const Section section = AtElfAddresses(*subject.section, *subject.execution->binary().code);
    for (const auto& [range, count] : section.ranges) {
      fmt::format_to(out, FMT_COMPILE("F {:x} {:x} {}\n"), range.first, range.last, count);
    }
    for (const auto& [branch, count] : section.branches) {
      if (branch.from)
        fmt::format_to(out, FMT_COMPILE("B {:x} {:x} {} 0\n"), branch.from, branch.to, count);
    }
    fmt::format_to(out, "// build_id: 0x{}\n// {}\n", PaddedBuildId(section.label.build_id),
                   Printable(section.label.path));
  }
  file.notes = {
      "perf2bolt needs the // lines removed. `etmprof profile --format bolt` is more exact."};
  return file;
}

}  // namespace etmprof

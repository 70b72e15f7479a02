#include "cli/commands.h"
#include "io/error.h"
#include "io/input_file.h"
#include "io/output_file.h"
#include "report/wording.h"
#include "symbolize/staleness.h"

namespace etmprof {

void RunCheck(const CheckFlags& flags) {
  std::vector<std::shared_ptr<const ElfFile>> binaries;
  for (const std::string& path : flags.binaries) {
    const auto file =
        ElfFile::Linked(ElfFile::Open(path, Naming(path, [&] { return MapFile(path); })));
    if (!file) throw Error("{}: not an ELF file. Give the unstripped binary", path);
    if (!file->has_debug_info())
      throw Error(
          "{} has no debug info, so its inlined functions would look gone. Build it with -g", path);
    binaries.push_back(file);
  }
  const Staleness staleness = Naming(flags.profile, [&] {
    return MeasureStaleness(InputFile::Open(flags.profile).ReadToEnd().view, binaries);
  });

  constexpr size_t kMostListed = 10;
  std::string text =
      fmt::format("{:.1f}% of the profile's weight is in functions that still exist.\n",
                  100 * staleness.matching_share);
  for (const auto& [name, share] : FirstOf(staleness.gone, kMostListed))
    text += fmt::format("  gone: {:5.1f}%  {}\n", 100 * share, ShortName(Demangled(name)));
  WriteOutput("-", text);
  if (staleness.matching_share < flags.least_share) {
    throw Error(
        "{} is stale: under {:g}% of it matches. Record the current build, and write it again",
        flags.profile, 100 * flags.least_share);
  }
}

}  // namespace etmprof

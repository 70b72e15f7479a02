#include "cli/commands.h"
#include "io/error.h"
#include "io/input_file.h"
#include "io/output_file.h"
#include "report/wording.h"
#include "symbolize/staleness.h"

namespace etmprof {

namespace {

// A supplement of dwz may be among the binaries.
std::vector<Build> OpenBuilds(const std::vector<std::string>& paths) {
  std::vector<std::shared_ptr<const ElfFile>> files;
  for (const std::string& path : paths) {
    files.push_back(
        ElfFile::Linked(ElfFile::Open(path, Naming(path, [&] { return MapFile(path); }))));
    if (!files.back()) throw Error("{}: not an ELF file. Give the unstripped binary", path);
  }
  BinaryFinder finder({.symdirs = {paths.begin(), paths.end()}});
  std::vector<Binary> binaries;
  std::set<std::string> supplements;
  for (const auto& file : files) {
    binaries.push_back({file, file, finder.FindSupplement(*file)});
    if (binaries.back().supplement) supplements.insert(binaries.back().supplement->build_id());
  }
  std::vector<Build> builds;
  for (const Binary& binary : binaries) {
    const std::string& path = binary.code->path();
    if (supplements.contains(binary.code->build_id())) continue;
    if (!binary.code->has_debug_info())
      throw Error(
          "{} has no debug info, so its inlined functions would look gone. Build it with -g", path);
    builds.push_back(
        {binary.code, Naming(path, [&] { return DebugFiles::Of(binary, "Give that file too"); })});
  }
  return builds;
}

}  // namespace

void RunCheck(const CheckFlags& flags) {
  const std::vector<Build> builds = OpenBuilds(flags.binaries);
  const Staleness staleness = Naming(flags.profile, [&] {
    return MeasureStaleness(InputFile::Open(flags.profile).ReadToEnd().view, builds);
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

// What llvm-profgen calls an unsymbolized profile: ranges and branches at ELF addresses.
#include "profile/count_lines.h"
#include "profile/format.h"

namespace etmprof {

ProfileFile WriteProfgen(std::span<Subject> subjects, const ProfileOptions& options) {
  const Execution& execution = *subjects[0].execution;
  const Section section = AtElfAddresses(*subjects[0].section, *execution.binary().code);
  ProfileFile file;
  AppendCountLines(section.ranges, file.content);
  AppendCountLines(section.branches, file.content);
  const Binary& binary = execution.binary();
  if (!binary.code->has_symbols() || !binary.debug) {
    file.notes.push_back(
        fmt::format("llvm-profgen writes an empty profile for {}: give it the unstripped binary, "
                    "built with -g.",
                    binary.code->path()));
  }
  file.usage = {
      fmt::format("llvm-profgen --binary={}{} --unsymbolized-profile={} --use-offset=0 -o app.afdo",
                  ShellWord(binary.code->path()),
                  binary.debug && binary.debug != binary.code
                      ? " --debug-binary=" + ShellWord(binary.debug->path())
                      : "",
                  options.file)};
  return file;
}

}  // namespace etmprof

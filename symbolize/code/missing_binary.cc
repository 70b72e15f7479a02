#include "symbolize/code/missing_binary.h"

#include <fmt/format.h>

namespace etmprof {

std::string_view ExplainNeededWhileDecoding(const SectionLabel& label) {
  if (label.role == Role::kModule) {
    return "has a kind of trace, such as the return stack's, that a .ko cannot decode. Record with "
           "`perf record --kcore`, or without the return stack";
  }
  return "was not at hand when its trace was decoded, and that kind of trace cannot wait. Decode "
         "the recording again with --symdir";
}

std::string ExplainMissing(const SectionLabel& label, BinaryFinder& finder) {
  const Binary& binary = finder.Find(label.name());
  if (binary.code && label.kind == AddressKind::kModuleOffset) {
    return "cannot be placed: the loader sizes a PLT before its code, the recording has none of "
           "its symbols, and its trace fits at no one place. Check that it is the build that ran, "
           "or record with `perf record --kcore`";
  }
  if (binary.code && label.role == Role::kKernel) {
    return fmt::format(
        "cannot be placed: {} has no symbol table. Add the unstripped vmlinux with --symdir",
        binary.code->path());
  }
  if (IsWholeApk(label)) {
    const ApkMatch& match = finder.FindApk(label.path);
    if (!match.rivals.empty()) {
      return fmt::format(
          "is ambiguous: {} both have its name, and differ. Give --symdir only the one that ran",
          fmt::join(match.rivals, " and "));
    }
    if (match.is_certain)
      return fmt::format(
          "ran code that is in no library of {}. Add the build that ran with --symdir",
          match.apk->path.string());
  }
  if (binary.code && label.build_id.empty()) {
    return fmt::format(
        "was not found: {} has its name, but the trace does not fit it. Add the build that ran "
        "with --symdir",
        binary.code->path());
  }
  if (!binary.rivals.empty()) {
    return fmt::format(
        "is ambiguous: {} both have its name, and differ. Give --symdir only the one that ran, or "
        "link with -Wl,--build-id",
        fmt::join(binary.rivals, " and "));
  }
  if (binary.debug && !binary.code) {
    return fmt::format(
        "was found only as debug info, without code, in {}. Add the binary itself with --symdir",
        binary.debug->path());
  }
  if (binary.other_build) {
    return fmt::format(
        "was not found: {} is another build, with {}. Add the build that ran with --symdir, or if "
        "the code is the same, use --allow-mismatched-build-id",
        binary.other_build->path(), BuildIdPhrase(binary.other_build->build_id()));
  }
  return fmt::format("was not found. Looked {}. Add {} with --symdir", finder.Places(),
                     label.role == Role::kKernel ? "the folder of its vmlinux" : "its folder");
}

}  // namespace etmprof

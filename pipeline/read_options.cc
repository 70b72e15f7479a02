#include "pipeline/read_options.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "pipeline/input_list.h"
#include "recording/bare/trace_registers.h"

namespace etmprof {

BinaryFinder::Options SearchOptions(const Request& request, const Observer& observer) {
  BinaryFinder::Options options = request.search;
  options.on_note = observer.on_note;
  for (const std::filesystem::path& given : std::exchange(options.symdirs, {})) {
    for (const std::string& symdir : ExpandListFile(given)) options.symdirs.emplace_back(symdir);
  }
  for (const std::filesystem::path& symdir : options.symdirs) {
    std::error_code error;
    if (!std::filesystem::exists(symdir, error)) {
      throw Error("--symdir {}: no such folder. Check the path", symdir.string());
    }
  }
  for (const LoadedProgram& program : LoadPrograms(request.programs)) {
    options.symdirs.insert(options.symdirs.begin(),
                           std::filesystem::absolute(program.file->path()).lexically_normal());
  }
  return options;
}

ProcessFilter ProcessFilterOf(const Request& request) {
  ProcessFilter filter{.exclude_recorder = request.exclude_perf};
  if (!request.excluded_names.empty()) {
    const auto any =
        std::make_shared<RE2>(fmt::format("(?:{})", fmt::join(request.excluded_names, ")|(?:")));
    filter.excludes_name = [any](std::string_view name) { return RE2::PartialMatch(name, *any); };
  }
  return filter;
}

std::optional<BareTrace> BareTraceOf(const Request& request) {
  if (request.programs.empty()) return std::nullopt;
  BareTrace bare{LoadPrograms(request.programs), request.is_framed, TypicalUnit(request.protocol)};
  for (const std::string& setting : request.registers) {
    std::string name;
    uint32_t value = 0;
    if (!RE2::FullMatch(setting, R"((\w+)=(\w+))", &name, RE2::CRadix(&value)) ||
        !SetRegister(bare.unit, name, value)) {
      throw Error(
          "--register {}: write NAME=NUMBER, for TRCCONFIGR, TRCIDR0, TRCIDR1, TRCIDR2, TRCIDR8, "
          "TRCDEVARCH, ETMCR, ETMIDR or ETMCCER",
          setting);
    }
  }
  return bare;
}

}  // namespace etmprof

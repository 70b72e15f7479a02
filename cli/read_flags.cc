#include "cli/read_flags.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "pipeline/input_list.h"

namespace etmprof {
namespace {

std::string RegexProblem(const std::string& pattern) {
  const RE2 regex(pattern, RE2::Quiet);
  if (regex.ok()) return "";
  return fmt::format("not a regular expression ({}). To match the text itself, escape it: '{}'",
                     regex.error(), RE2::QuoteMeta(pattern));
}

NamedInput WeightedInput(const std::string& argument) {
  if (const auto input = ParseWeightedInput(argument)) return *input;
  throw CLI::ValidationError("--weighted-input",
                             "write a weight above 0, a comma and the input, as in 2,run.blist");
}

void AddBareTraceFlags(CLI::App& command, Request& flags) {
  CLI::Option* elf = AddRepeatable(command, "--elf", "FILE[@ADDRESS]", flags.programs,
                                   "For bare trace: code that ran, and where; repeatable")
                         ->group(kMore);
  for (CLI::Option* option :
       {command.add_flag("--framed", flags.is_framed, "The bare trace is in CoreSight frames"),
        AddChoice(command, "--protocol", "NAME", flags.protocol,
                  {{"etmv4", Protocol::kEtmV4},
                   {"ete", Protocol::kEte},
                   {"etmv3", Protocol::kEtmV3},
                   {"ptm", Protocol::kPtm}},
                  "etmv4 (default), ete, etmv3 or ptm"),
        AddRepeatable(command, "--register", "NAME=VALUE", flags.registers,
                      "Such as TRCCONFIGR=0x1001; repeatable")}) {
    option->needs(elf)->group(kMore);
  }
}

}  // namespace

void AddSelectionFlags(CLI::App& command, Request& flags) {
  AddRepeatable(command, "--symdir", "DIR", flags.search.symdirs,
                "A folder or archive of binaries; repeatable");
  command
      .add_option("--binary", flags.binary_regex, "Only binaries whose recorded path has a match")
      ->type_name("REGEX")
      ->check(RegexProblem);
  command.add_option("-j,--jobs", flags.threads, "Threads (default: every core)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""))
      ->group(kMore);
  command
      .add_flag("--allow-mismatched-build-id", flags.search.allows_other_build,
                "Take a binary by its name alone")
      ->group(kMore);
  command
      .add_flag_callback(
          "--strict", [&flags] { flags.demands.every_input = flags.demands.every_binary = true; },
          "Fail on any skipped input or missing binary")
      ->group(kMore);
  command.add_flag("--exclude-perf", flags.exclude_perf, "Leave out simpleperf's own process")
      ->group(kMore);
  AddRepeatable(command, "--exclude-process-name", "REGEX", flags.excluded_names,
                "Leave out processes with a match in their name")
      ->check(RegexProblem)
      ->group(kMore);
}

void AddReadFlags(CLI::App& command, Request& flags) {
  AddSelectionFlags(command, flags);
  AddRepeatable(command, "--build-id", "ID", flags.build_ids,
                "Only builds whose id starts so; repeatable")
      ->transform([](const std::string& id) { return CLI::detail::to_lower(id); })
      ->check([](const std::string& id) {
        return RE2::FullMatch(id, "[0-9a-f]+") ? "" : "a build id is hexadecimal, with no 0x";
      })
      ->group(kMore);
  command.add_option("--stats", flags.stats, "Write the summary as JSON")
      ->type_name("FILE")
      ->group(kMore);

  command
      .add_flag_callback(
          "--hermetic",
          [&flags] {
            flags.search.only_symdirs = true;
            // A build system caches the result, and nobody would see a warning again.
            flags.demands.every_input = flags.demands.declared_builds = true;
          },
          "For build systems: look only in --symdir, and skip no input")
      ->group(kMore);
  AddChoice(command, "--engine", "ENGINE", flags.engine,
            {{"auto", Engine::kAuto}, {"fast", Engine::kFast}, {"opencsd", Engine::kOpenCsd}},
            "auto (default), fast or opencsd")
      ->group(kMore);
  AddBareTraceFlags(command, flags);
}

void AddInputs(CLI::App& command, Request& flags) {
  command
      .add_option("INPUT", flags.inputs,
                  "Recordings, branch lists, folders, archives, @LISTFILE or -")
      ->type_name("");
  command
      .add_option_function<std::vector<std::string>>(
          "--weighted-input",
          [&flags](const std::vector<std::string>& arguments) {
            std::ranges::transform(arguments, std::back_inserter(flags.weighted_inputs),
                                   WeightedInput);
          },
          "Counts W times; 0.9 ages a list; repeatable")
      ->type_name("W,INPUT")
      ->allow_extra_args(false)
      ->group(kMore);
  command.add_flag("--normalize", flags.normalizes, "Scale each new input to the same size")
      ->group(kMore);
  CLI::Option* keep = command
                          .add_flag("--keep-duplicates", flags.keeps_duplicates,
                                    "Count a recording each time that it comes")
                          ->group(kMore);
  AddRepeatable(command, "--skip-digests", "FILE", flags.digests_to_skip,
                "Leave out what a branch list holds, or `dump --digests` listed")
      ->excludes(keep)
      ->group(kMore);
  command.parse_complete_callback([&flags] {
    if (flags.inputs.empty() && flags.weighted_inputs.empty()) throw CLI::RequiredError("INPUT");
  });
}

CLI::App& AddReadingCommand(CLI::App& app, const char* name, const char* about, Request& flags) {
  CLI::App& command = *app.add_subcommand(name, about);
  AddInputs(command, flags);
  AddReadFlags(command, flags);
  return command;
}

CLI::Option* AddStacks(CLI::App& command, Request& flags, const char* about) {
  return command.add_flag("--stacks", flags.keeps_stacks, about);
}

void AddShare(CLI::App& command, const char* name, double& share, const char* about) {
  command
      .add_option_function<double>(
          name,
          [name, &share](double given) {
            if (std::isnan(given) || given < 0 || given > 1)
              throw CLI::ValidationError(name, "write a share from 0 to 1");
            share = given;
          },
          about)
      ->type_name("SHARE");
}

}  // namespace etmprof

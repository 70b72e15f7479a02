#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/read_flags.h"
#include "cli/session.h"
#include "io/output_file.h"
#include "pipeline/checks.h"
#include "pipeline/write_profiles.h"
#include "profile/format.h"

namespace etmprof {
namespace {

void Announce(const WrittenProfile& profile) {
  const std::string order = profile.order_path();
  PrintLine(fmt::format("Wrote {}{} for {}.", profile.path, order.empty() ? "" : " and " + order,
                        profile.about));
  for (const std::string& note : profile.file.notes) PrintLine("  " + note);
  if (!profile.file.symbol_order.empty() && order.empty())
    PrintLine("  The symbol order is written only beside a file: use -o FILE.");
  if (IsStream(profile.path)) return;
  const char* lead = "  Use it with: ";
  for (const std::string& line : profile.file.usage)
    PrintLine(std::exchange(lead, "         then: ") + line);
}

}  // namespace

void RunProfile(const Request& read, const ProfileRequest& flags) {
  const Request request = WithNeedsOf(flags, read);
  Session session(Plan::ForCounts(request));
  const BranchList sum = CheckedCounts(session.pipeline());
  session.AddStats(sum);
  std::ranges::for_each(WriteProfiles(sum, flags, session.pipeline()), Announce);
}

void AddProfile(CLI::App& app, Invocation& run) {
  static ProfileRequest flags;
  CLI::App& command =
      AddReadingCommand(app, "profile",
                        "etmprof profile all.blist --symdir builds/ --for build/app -o app.afdo\n"
                        "Write a profile for a compiler or linker",
                        run.read);
  std::map<std::string, const Format*> formats;
  std::vector<std::string_view> names;
  for (const Format& format : Formats())
    formats[std::string(names.emplace_back(format.name))] = &format;
  AddChoice(
      command, "--format", "FORMAT", flags.format, formats,
      fmt::format("{} (default), {}", names[0], fmt::join(std::span(names).subspan(1), ", ")));
  command
      .add_option("-o,--output", run.read.output, "One file, or with DIR/ a file for each binary")
      ->required()
      ->type_name("FILE|DIR/");

  AddRepeatable(command, "--for", "BINARY", flags.targets,
                "The build that it must fit, or its folder; repeatable");
  ProfileOptions& options = flags.options;
  const std::vector<std::pair<std::string_view, CLI::Option*>> own_flags = {
      {"llvm", command.add_flag_callback(
                   "--no-symbol-list", [&] { options.symbol_list = false; },
                   "llvm: do not take what never ran for cold")},
      {"llvm", command
                   .add_flag_callback(
                       "--symbol-list", [&] { options.symbol_list = true; },
                       "llvm: do, also for a kernel or with --md5")
                   ->group(kMore)},
      {"llvm",
       command.add_flag("--compress", options.compress, "llvm: compress the file")->group(kMore)},
      {"llvm",
       command.add_flag("--md5", options.md5, "llvm: store names as MD5 hashes")->group(kMore)},
      {"bolt",
       command.add_option("--bolt-version", options.bolt_version, "bolt: 22 (default) or 19")
           ->type_name("N")
           ->check(CLI::IsMember({19, 22}).description(""))},
      {"timeline",
       command.add_option("--call", options.call, "timeline: only its slowest call, or its Nth")
           ->type_name("NAME[:N]")},
      {"gcov", command
                   .add_option("--gcc-version", options.gcc_version,
                               "gcov: the GCC to write for (default: the binary's)")
                   ->type_name("N")
                   ->check(CLI::Range(12, 99).description(""))}};
  command
      .add_flag("--flow-sensitive", options.flow_sensitive,
                "llvm, llvm-text: keep such discriminators, in a second round")
      ->group(kMore);
  AddStacks(command, run.read, "llvm, llvm-text: a context-sensitive profile");
  command.callback([&, own_flags] {
    const bool is_llvm = flags.format->needs == Format::Needs::kLinesOrProbes;
    if (flags.options.flow_sensitive && !is_llvm)
      throw CLI::ValidationError("--flow-sensitive", "is only for --format llvm and llvm-text");
    if (run.read.keeps_stacks && !is_llvm && flags.format->order != Format::Order::kStacks)
      throw CLI::ValidationError("--stacks",
                                 "is only for --format llvm, llvm-text, folded and pprof");
    for (const auto& [format, option] : own_flags) {
      if (*option && format != flags.format->name)
        throw CLI::ValidationError(option->get_name(),
                                   fmt::format("is only for --format {}", format));
    }
    RunProfile(run.read, flags);
  });
}

}  // namespace etmprof

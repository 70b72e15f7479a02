#include <llvm/Support/CommandLine.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/StringSaver.h>
#include <re2/re2.h>

#include <filesystem>

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/read_flags.h"
#include "io/digest.h"
#include "io/error.h"
#include "io/input_file.h"
#include "io/output_file.h"
#include "io/shell_word.h"
#include "profile/profile_kinds.h"
#include "record/process.h"

namespace etmprof {
namespace {

namespace fs = std::filesystem;

// A compiler with the user's own flags, which can be asked about itself.
class CompilerCommand {
 public:
  explicit CompilerCommand(const std::string& command)
      : words_(WordsOf(command)), description_(Ask({"--version"})) {
    if (!identity().version) {
      throw Error(
          "`{} --version` names no version of clang, GCC or rustc. Give one of those to "
          "--compiler",
          CommandLine(words_));
    }
  }

  const std::string& description() const { return description_; }
  Compiler identity() const { return Compiler::NamedIn(description_); }

  // GNU ld takes LLVM's options only with LTO, and an older lld may not know them.
  bool LinksWithLlvm() const {
    int lld = 0;
    return Ask({"-###", "-x", "c", "/dev/null"}).find(R"("-flto=)") != std::string::npos ||
           (RE2::PartialMatch(Ask({"-Wl,--version"}), R"(LLD (\d+))", &lld) &&
            lld >= identity().version);
  }

 private:
  static Words WordsOf(const std::string& command) {
    if (std::error_code error; fs::is_regular_file(command, error)) return {command};
    llvm::BumpPtrAllocator memory;
    llvm::StringSaver saver(memory);
    llvm::SmallVector<const char*> words;
    llvm::cl::TokenizeGNUCommandLine(command, saver, words);
    if (words.empty()) throw Error("--compiler is empty. Name clang, GCC or rustc");
    return {words.begin(), words.end()};
  }

  std::string Ask(const Words& question) const {
    Words words = words_;
    words.insert(words.end(), question.begin(), question.end());
    return Process(words, {.pipes_output = true, .pipes_errors = true}).ReadOutput();
  }

  const Words words_;
  const std::string description_;
};

// The top of the checkout that the folder is in, or else the folder.
fs::path CheckoutOf(const fs::path& folder) {
  for (fs::path top = folder; top.has_relative_path(); top = top.parent_path()) {
    for (const char* mark : {".git", ".hg", ".svn"}) {
      if (std::error_code error; fs::exists(top / mark, error)) return top;
    }
  }
  return folder;
}

// clang hashes a source file's path into its static functions' names, after -fmacro-prefix-map.
// These make each full path relative to the checkout, as if it had been given so.
Words RelativePathFlags() {
  llvm::SmallString<128> as_in_shell;  // It keeps symbolic links, as $PWD does.
  if (llvm::sys::fs::current_path(as_in_shell)) as_in_shell = fs::current_path().string();
  std::map<fs::path, std::string> relative;
  for (fs::path folder : {CheckoutOf(as_in_shell.str().str()), CheckoutOf(fs::current_path())}) {
    for (std::string up; folder.has_relative_path(); folder = folder.parent_path(), up += "../")
      relative.try_emplace(folder, up);
  }

  Words flags;
  for (const auto& [folder, path] : relative) {
    if (folder.native().find('=') == std::string::npos) {
      flags.push_back(fmt::format("-fmacro-prefix-map={}/={}", folder.native(), path));
    } else if (path.empty()) {
      PrintWarning(
          fmt::format("clang cannot map {}, which has an = in it. Name the source files by "
                      "relative paths, or static functions lose their profile in any "
                      "other folder",
                      folder.native()));
    }
  }
  return flags;
}

// The shell's $(...) splits at spaces and keeps quotes, so such flags go in a response file.
std::string AsOneLine(const Words& flags, Compiler compiler) {
  std::string line;
  for (const std::string& flag : flags) {
    const bool is_plain = RE2::FullMatch(flag, R"([\w.+/@:,=-]+)");
    line += (line.empty() ? "" : " ") + (is_plain ? flag : ShellWord(flag));
  }
  llvm::SmallString<128> cache;
  if (line.find('\'') == line.npos || compiler.family == Compiler::Family::kRustc ||
      !llvm::sys::path::cache_directory(cache))
    return line;
  const fs::path file =
      fs::path(cache.str().str()) / "etmprof/flags" / Digest::Of(SharedBytes::Own(line)).Text();
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error || ShellWord(file.native()) != file.native()) return line;
  WriteOutput(file, line + "\n");
  return "@" + file.native();
}

void RunFlags(const std::string& command, const std::vector<std::string>& profiles) {
  using enum BuildFact;
  const CompilerCommand compiler(command);
  const bool is_clang = compiler.identity().family == Compiler::Family::kClang;

  UsedProfiles used;
  for (const std::string& profile : profiles) {
    Naming(profile, [&] {
      const SharedBytes content = MapFile(profile);
      used.Add(fs::absolute(profile), content.view, compiler.identity());
    });
  }
  // An order with no unique names may be of a build that has none, which probes would rename.
  const bool keeps_names = !is_clang || profiles.empty() || used.facts.contains(kUniqueNames);
  if (used.paths.profile.empty() && used.paths.clusters.empty() && keeps_names)
    used.facts.merge(FactsForTracing(compiler.description()));
  if (is_clang) used.facts.insert(compiler.LinksWithLlvm() ? kLinkerRunsLlvm : kLinkerLacksLlvm);

  Words flags = FlagsFor(compiler.identity(), used.facts, used.paths);
  if (is_clang && used.facts.contains(kUniqueNames))
    std::ranges::copy(RelativePathFlags(), std::back_inserter(flags));
  WriteOutput("-", AsOneLine(flags, compiler.identity()) + "\n");
}

}  // namespace

void AddFlags(CLI::App& app, Invocation&) {
  static std::vector<std::string> profiles;
  CLI::App& command =
      *app.add_subcommand("flags",
                          "etmprof flags app.afdo --compiler \"$CC $CFLAGS\"\n"
                          "Print a compiler's flags, to trace a build or to use a profile");
  command.add_option("PROFILE", profiles,
                     "A profile, a symbol order or both. With none, flags to trace a build");
  const CLI::Option* compiler =
      command.add_option("--compiler")
          ->description("clang, GCC or rustc, with the flags that you give it")
          ->type_name("CC")
          ->required();
  command.callback([compiler] { RunFlags(compiler->as<std::string>(), profiles); });
}

}  // namespace etmprof

#include "cli/flags_command.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/StringSaver.h>

#include "device/process.h"
#include "io/error.h"
#include "io/input_file.h"
#include "io/output_file.h"
#include "io/shell_word.h"
#include "profile/profile_kinds.h"

namespace etmprof {
namespace {

Words WordsOf(const std::string& command) {
  if (std::error_code error; std::filesystem::is_regular_file(command, error)) return {command};
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(command, saver, words);
  if (words.empty()) throw Error("--compiler is empty. Name clang, GCC or rustc");
  return {words.begin(), words.end()};
}

std::string Describe(const std::string& command) {
  Words words = WordsOf(command);
  words.emplace_back("--version");
  Process process(words, {.pipes_output = true});
  std::string description = process.ReadOutput();
  if (process.Wait() != 0 || !Compiler::NamedIn(description).version) {
    throw Error("`{}` names no version of clang, GCC or rustc. Give one of those to --compiler",
                CommandLine(words));
  }
  return description;
}

}  // namespace

void RunFlags(const std::string& compiler, const std::optional<std::string>& profile) {
  const std::string description = Describe(compiler);
  const Compiler identified = Compiler::NamedIn(description);
  const ProfileKinds kinds =
      profile ? Naming(*profile, [&] { return KindsOfProfile(MapFile(*profile).view, identified); })
              : KindsForTracing(description);
  WriteOutput("-", FlagsFor(identified, kinds, ShellWord(profile.value_or(""))) + "\n");
}

}  // namespace etmprof

// The flags that several commands share.
#pragma once

#include "cli/commands.h"
#include "cli/help.h"

namespace etmprof {

// Those that `inject` has too.
void AddSelectionFlags(CLI::App& command, Request& flags);
// All of them, but for the inputs and the output.
void AddReadFlags(CLI::App& command, Request& flags);
void AddInputs(CLI::App& command, Request& flags);
// A command with both.
CLI::App& AddReadingCommand(CLI::App& app, const char* name, const char* about, Request& flags);
CLI::Option* AddStacks(CLI::App& command, Request& flags,
                       const char* about = "Keep calling contexts; needs the binaries");
void AddShare(CLI::App& command, const char* name, double& share, const char* about);

// An option that takes one value each time that it is given.
template <class T>
CLI::Option* AddRepeatable(CLI::App& command, const char* name, const char* value, T& values,
                           const char* about) {
  return command.add_option(name, values, about)->type_name(value)->allow_extra_args(false);
}

// An option whose value is one of some words, each of which stands for a `T`.
template <class T>
CLI::Option* AddChoice(CLI::App& command, const char* name, const char* value, T& chosen,
                       const std::map<std::string, T>& choices, const std::string& about) {
  return command
      .add_option_function<std::string>(
          name, [&chosen, choices](const std::string& word) { chosen = choices.at(word); }, about)
      ->type_name(value)
      ->check(CLI::IsMember(choices).description(""));
}

}  // namespace etmprof

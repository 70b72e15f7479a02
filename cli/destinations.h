// Guards what users have stored against the outputs of a command.
#pragma once

#include <filesystem>

#include "cli/input_list.h"

namespace etmprof {

enum class Output { kBranchList, kSimpleperfList, kOther };

// Refuses, before any work is done, outputs that would destroy an input or each other.
void CheckDestinations(const ReadFlags& flags, const std::vector<NamedInput>& inputs, Output kind);

// Whether the input is the file that -o names, or a branch list in its folder.
bool IsReplacedByOutput(const std::filesystem::path& input, const std::string& output);

// Whether -o asks for a file for each binary.
bool IsFolderOutput(const std::string& output);

// Whether two outputs, which need not exist yet, would overwrite each other.
bool IsSameFile(const std::string& one, const std::string& other);

}  // namespace etmprof

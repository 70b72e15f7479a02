#pragma once

#include <functional>

#include "pipeline/request.h"

namespace etmprof {

// One path a line, which may have spaces and be in quotes. Lines that start with # are comments.
std::vector<std::string> ReadListFile(const std::string& name);

// The lines of an @LISTFILE, or else the argument itself.
std::vector<std::string> ExpandListFile(const std::string& argument);

// From "WEIGHT,INPUT".
std::optional<NamedInput> ParseWeightedInput(const std::string& argument);

struct InputList {
  std::vector<NamedInput> inputs;
  std::vector<std::string> passed_over;  // What folders hold under a name that starts with a dot.
};

// Replaces each @LISTFILE with its lines, and each folder with the files under it.
// `before_reading` is called for each folder that has inputs.
using FolderHook = std::function<void(const std::filesystem::path&)>;
InputList ExpandInputs(const std::vector<NamedInput>& arguments, const FolderHook& before_reading);

}  // namespace etmprof

#pragma once

#include "cli/commands.h"

namespace etmprof {

// One path a line, which may have spaces and be in quotes. Lines that start with # are comments.
std::vector<std::string> ReadListFile(const std::string& name);

// The lines of an @LISTFILE, or else the argument itself.
std::vector<std::string> ExpandListFile(const std::string& argument);

struct NamedInput {
  std::string path;
  Weight weight;
};

// From "WEIGHT,INPUT".
std::optional<NamedInput> ParseWeightedInput(const std::string& argument);

// Replaces each @LISTFILE with its lines, and each folder with the files under it. Heaviest first.
std::vector<NamedInput> ExpandInputs(const ReadFlags& flags);

}  // namespace etmprof

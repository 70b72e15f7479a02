#pragma once

#include <filesystem>

#include "binary/finder.h"

namespace etmprof {

// The files that one binary's DWARF is in, inflated. Threads share them.
struct DebugFiles {
  // Throws if a file cannot be inflated or, with that advice, if the supplement was not found.
  static DebugFiles Of(const Binary& binary, std::string_view advice, size_t threads = 1);
  static DebugFiles Of(const Binary& binary, const BinaryFinder& finder, size_t threads = 1) {
    return Of(binary, "Looked " + finder.Places() + ". Add that file with --symdir", threads);
  }

  std::shared_ptr<const ElfFile> main;
  std::shared_ptr<const ElfFile> supplement;   // Of dwz, or null.
  std::shared_ptr<const ElfFile> package;      // A .dwp file, or null.
  std::vector<std::filesystem::path> folders;  // That the build tree may have been moved to.
};

}  // namespace etmprof

#include "binary/kernel/module_name.h"

#include <re2/re2.h>

#include <algorithm>

namespace etmprof {

std::string ModuleName(const std::filesystem::path& path) {
  static const RE2 kDecoration(R"(^\[|\]$|\.ko(\.\w+)?$)");
  std::string name = path.filename();
  RE2::GlobalReplace(&name, kDecoration, "");
  std::ranges::replace(name, '-', '_');
  return name;
}

bool IsCompressedModule(const std::filesystem::path& path) {
  static const RE2 kEnding(R"(\.ko\.(gz|xz|zst)$)");
  return RE2::PartialMatch(path.native(), kEnding);
}

}  // namespace etmprof

#include "symbolize/dwarf/debug_files.h"

#include "binary/debug_sections.h"
#include "io/error.h"

namespace etmprof {

DebugFiles DebugFiles::Of(const Binary& binary, std::string_view advice, size_t threads) {
  const auto& main = binary.debug ? binary.debug : binary.code;
  if (const auto link = binary.debug ? main->SupplementLink() : std::nullopt;
      link && !binary.supplement) {
    throw Error("lacks the part of its debug info that dwz moved from {} to {} (build id {}). {}",
                main->path(), link->path, link->build_id, advice);
  }
  DebugFiles files{WithPlainDebugSections(main, threads),
                   WithPlainDebugSections(binary.supplement, threads)};
  const std::filesystem::path debug = main->path(), code = binary.code->path();
  // The binary may be in a subfolder of its build tree, such as bin/.
  for (const char* up : {".", "..", "../.."}) {
    files.folders.push_back(debug.parent_path() / up);
    if (code != debug) files.folders.push_back(code.parent_path() / up);
  }
  for (const std::filesystem::path& stem :
       {debug, code, debug.parent_path() / code.filename(), debug.parent_path() / debug.stem()}) {
    if (!files.package)
      files.package = WithPlainDebugSections(TryOpenElf(stem.native() + ".dwp"), threads);
  }
  return files;
}

}  // namespace etmprof

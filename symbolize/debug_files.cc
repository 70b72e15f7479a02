#include "symbolize/debug_files.h"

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
  for (const std::filesystem::path path : {main->path(), binary.code->path()}) {
    files.folders.push_back(path.parent_path());
    if (!files.package)
      files.package = WithPlainDebugSections(TryOpenElf(path.native() + ".dwp"), threads);
  }
  return files;
}

}  // namespace etmprof

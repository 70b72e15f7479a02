#include "profile/builder.h"

#include <algorithm>

namespace etmprof {

Compiler BuilderOf(std::span<const Subject> subjects) {
  std::map<Compiler, double> code_by_compiler;
  for (const Subject& subject : subjects) {
    for (const auto& [compiler, code] : subject.source.code_by_compiler) {
      if (compiler != Compiler()) code_by_compiler[compiler] += code;
    }
  }
  if (!code_by_compiler.empty())
    return std::ranges::max_element(code_by_compiler, {},
                                    [](const auto& entry) { return entry.second; })
        ->first;
  const auto comment = subjects[0].execution->binary().fullest().FindSection(".comment");
  const Compiler named = comment ? Compiler::NamedIn(AsText(comment->bytes)) : Compiler();
  return named == Compiler() ? Compiler{Compiler::Family::kClang} : named;
}

}  // namespace etmprof

#include "report/wording.h"

#include <fmt/format.h>
#include <llvm/Demangle/Demangle.h>

#include "io/printable.h"

namespace etmprof {

std::string Quantity(uint64_t count, std::string_view plural) {
  if (count == 1) plural.remove_suffix(1);
  return fmt::format("{} {}", fmt::group_digits(count), plural);
}

std::string ShortName(std::string_view name) {
  constexpr size_t kLongest = 70;
  if (name.size() <= kLongest) return Printable(name);
  std::string outer;
  int depth = 0;
  for (const char c : name) {
    if ((c == '>' || c == ')') && depth > 0) --depth;
    if (depth == 0) outer += c;
    if (c == '<' || c == '(') ++depth;
  }
  return Printable(depth == 0 ? outer : name);
}

std::string Demangled(std::string_view symbol) { return llvm::demangle(symbol); }

}  // namespace etmprof

#include "report/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "io/printable.h"

namespace etmprof {

std::string Quantity(uint64_t count, std::string_view plural) {
  if (count == 1) plural.remove_suffix(1);
  return fmt::format("{} {}", fmt::group_digits(count), plural);
}

std::string ShortName(std::string_view name) {
  constexpr size_t kLongest = 70;
  if (name.size() <= kLongest) return Printable(name);
  // These have brackets that enclose no arguments.
  static const RE2 kWhole(R"((\(anonymous namespace\)|operator(?:\(\)|<=>|<<?|>>?)|->))");
  int kept_depth = name.starts_with('<');  // Rust's <Type as Trait>::method.
  int depth = 0;
  std::string outer;
  for (re2::StringPiece rest(name.data(), name.size()); !rest.empty();) {
    if (std::string whole; RE2::Consume(&rest, kWhole, &whole)) {
      if (depth <= kept_depth) outer += whole;
      continue;
    }
    const char c = rest[0];
    rest.remove_prefix(1);
    if ((c == '>' || c == ')') && depth > 0) kept_depth = --depth ? kept_depth : 0;
    if (depth <= kept_depth) outer += c;
    if (c == '<' || c == '(') ++depth;
  }
  return Printable(depth == 0 ? outer : name);
}

}  // namespace etmprof

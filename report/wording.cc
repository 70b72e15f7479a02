#include "report/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "io/printable.h"

namespace etmprof {
namespace {

std::string WithoutArguments(std::string_view name) {
  constexpr size_t kLongest = 70;
  if (name.size() <= kLongest) return Printable(name);
  // These have brackets that enclose no arguments. page/name_parts.js has the same rules.
  static const RE2 kWhole(
      R"((\(anonymous namespace\)|operator(?:\(\)|<=>|<<?|>>?)|->| <[<=>]* | >>?= ))");
  size_t kept_depth = name.starts_with('<');  // Rust's <Type as Trait>::method.
  std::string open, outer;
  for (re2::StringPiece rest(name.data(), name.size()); !rest.empty();) {
    const char c = rest[0];
    if (std::string whole;
        (c == '(' || c == 'o' || c == '-' || c == ' ') && RE2::Consume(&rest, kWhole, &whole)) {
      if (open.size() <= kept_depth) outer += whole;
      continue;
    }
    rest.remove_prefix(1);
    // A '>' right inside parentheses compares, as does a '<' that they leave open.
    if (c == '>' && open.ends_with('<')) open.pop_back();
    if (c == ')' && open.find('(') != open.npos) open.resize(open.rfind('('));
    if (open.empty() && c == '>') kept_depth = 0;
    if (open.size() <= kept_depth) outer += c;
    if (c == '<' || c == '(') open += c;
  }
  return Printable(open.empty() ? outer : name);
}

}  // namespace

std::string Grouped(uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string Percent(double part, double whole) {
  return whole ? fmt::format("{:5.1f}%", 100 * part / whole) : "     -";
}

std::string AndMore(size_t rows) {
  return fmt::format("  and {} more: see --top or --json", Grouped(rows));
}

std::string Quantity(uint64_t count, std::string_view plural) {
  if (count == 1) plural.remove_suffix(1);
  return fmt::format("{} {}", fmt::group_digits(count), plural);
}

std::string ShortName(std::string_view name) {
  // A suffix such as (.cold) is kept. What -funique-internal-linkage-names adds says nothing.
  if (const size_t at = name.rfind(" (."); at != name.npos && name.ends_with(')')) {
    static const RE2 kUnique(R"(\.__uniq\.\d+)");
    std::string suffix(name.substr(at));
    RE2::Replace(&suffix, kUnique, "");
    return WithoutArguments(name.substr(0, at)) + (suffix == " ()" ? "" : Printable(suffix));
  }
  return WithoutArguments(name);
}

}  // namespace etmprof

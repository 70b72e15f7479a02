#include "report/wording.h"

#include <fmt/format.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/ConvertUTF.h>
#include <re2/re2.h>

#include <array>
#include <map>

#include "io/printable.h"

namespace etmprof {
namespace {

// Rust's older mangling passes for C++, with escapes for what an identifier cannot hold.
std::string WithoutRustEscapes(const std::string& name) {
  static const std::map<std::string, const char*> kEscapes = {{"SP", "@"}, {"BP", "*"}, {"RF", "&"},
                                                              {"LT", "<"}, {"GT", ">"}, {"LP", "("},
                                                              {"RP", ")"}, {"C", ","}};
  static const RE2 kPadding(R"((^|::)_\$)"), kEscape(R"(([^$]*)\$(\w+)\$)"), kDots(R"(\.\.)");
  std::string text = name, plain, before, code;
  RE2::GlobalReplace(&text, kPadding, R"(\1$)");
  RE2::GlobalReplace(&text, kDots, "::");
  re2::StringPiece rest(text);
  while (RE2::Consume(&rest, kEscape, &before, &code)) {
    plain += before;
    if (kEscapes.contains(code)) {
      plain += kEscapes.at(code);
      continue;
    }
    uint32_t point = 0;
    std::array<char, UNI_MAX_UTF8_BYTES_PER_CODE_POINT> letter{};
    char* end = letter.data();
    if (!RE2::FullMatch(code, R"(u(\w+))", RE2::Hex(&point)) ||
        !llvm::ConvertCodePointToUTF8(point, end))
      return name;
    plain.append(letter.data(), end);
  }
  return plain.append(rest.data(), rest.size());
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
  constexpr size_t kLongest = 70;
  if (name.size() <= kLongest) return Printable(name);
  // These have brackets that enclose no arguments.
  static const RE2 kWhole(R"((\(anonymous namespace\)|operator(?:\(\)|<=>|<<?|>>?)|->))");
  int kept_depth = name.starts_with('<');  // Rust's <Type as Trait>::method.
  int depth = 0;
  std::string outer;
  for (re2::StringPiece rest(name.data(), name.size()); !rest.empty();) {
    const char c = rest[0];
    if (std::string whole;
        (c == '(' || c == 'o' || c == '-') && RE2::Consume(&rest, kWhole, &whole)) {
      if (depth <= kept_depth) outer += whole;
      continue;
    }
    rest.remove_prefix(1);
    if ((c == '>' || c == ')') && depth > 0 && --depth == 0) kept_depth = 0;
    if (depth <= kept_depth) outer += c;
    if (c == '<' || c == '(') ++depth;
  }
  return Printable(depth == 0 ? outer : name);
}

std::string Demangled(std::string_view symbol) {
  const size_t mark = std::min(symbol.find('@'), symbol.size());  // As in NAME@plt.
  std::string name = llvm::demangle(symbol.substr(0, mark));
  static const RE2 kRustHash(R"(::h[0-9a-f]{16}( \(\..*\))?$)");
  if (RE2::Replace(&name, kRustHash, "")) name = WithoutRustEscapes(name);
  return name.append(symbol.substr(mark));
}

}  // namespace etmprof

#include "binary/demangle.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/ConvertUTF.h>
#include <re2/re2.h>

#include <array>
#include <cstdlib>
#include <map>
#include <memory>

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

std::string Demangled(std::string_view symbol) {
  const size_t mark = std::min(symbol.find('@'), symbol.size());  // As in NAME@plt.
  std::string name = llvm::demangle(symbol.substr(0, mark));
  static const RE2 kRustHash(R"(::h[0-9a-f]{16}( \(\..*\))?$)");
  if (RE2::Replace(&name, kRustHash, "")) name = WithoutRustEscapes(name);
  return name.append(symbol.substr(mark));
}

std::string WithoutAbiTags(std::string name) {
  static const RE2 kAbiTag(R"(\[abi:\w+\])");
  RE2::GlobalReplace(&name, kAbiTag, "");
  return name;
}

std::string WithoutSignature(std::string_view symbol) {
  const std::string mangled(symbol);  // The demangler refers to it.
  llvm::ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(mangled.c_str()) || !demangler.isFunction()) return "";
  const std::unique_ptr<char, decltype(&std::free)> text(
      demangler.getFunctionName(nullptr, nullptr), &std::free);
  return WithoutAbiTags(text.get());
}

}  // namespace etmprof

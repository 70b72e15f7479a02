#include "binary/function_name.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

namespace etmprof {

namespace {

enum class Mark { kBody, kCopy, kPart };

struct Suffix {
  std::string_view word;
  Mark mark;
  bool is_prefix = false;
};

// A body is made before the profile is read. Any word that is not here is taken for a copy's, such
// as GCC's constprop, isra, lto_priv and localalias (clone_function_name in cgraphclones.cc),
// LLVM's specialized, memprof, cfi, Tgm and llvm, and the bare number that LTO gives to a namesake.
constexpr auto kSuffixes = std::to_array<Suffix>({
    // clang's CGOpenMPRuntime.cpp and CGCoroutine.cpp.
    {"omp", Mark::kBody, true},
    {"__await_suspend_wrapper__", Mark::kBody, true},
    // The versions of a function: Arm's C Language Extensions, "Function Multi Versioning".
    {"_M", Mark::kBody, true},
    {"default", Mark::kBody},
    {"resolver", Mark::kBody},
    // GCC's omp-low.cc and cp/coroutines.cc.
    {"_omp_", Mark::kBody, true},
    {"Frame", Mark::kBody},
    {"actor", Mark::kBody},

    // GCC's bb-reorder.cc; LLVM's MachineFunctionSplitter.cpp and HotColdSplitting.cpp.
    {"cold", Mark::kPart},
    // GCC's ipa-split.cc and tree-parloops.cc.
    {"part", Mark::kPart},
    {"_loopfn", Mark::kPart},
    // LLVM's BasicBlockSections.cpp and CodeExtractor.cpp.
    {"__part", Mark::kPart},
    {"eh", Mark::kPart},
    {"extracted", Mark::kPart},
    // LLVM's CoroSplit.cpp.
    {"resume", Mark::kPart},
    {"destroy", Mark::kPart},
    {"cleanup", Mark::kPart},
    {"noalloc", Mark::kPart},
});

Mark MarkOf(std::string_view word) {
  for (const Suffix& suffix : kSuffixes) {
    if (suffix.is_prefix ? word.starts_with(suffix.word) : word == suffix.word) return suffix.mark;
  }
  return Mark::kCopy;
}

// Takes ".WORD" from the front.
std::string_view TakeWord(std::string_view& suffix) {
  const std::string_view word = suffix.substr(1, suffix.find('.', 1) - 1);
  suffix.remove_prefix(1 + word.size());
  return word;
}

// Rust's older mangling has dots inside names, and ends with a hash. 0 for any other symbol.
size_t EndOfRustName(std::string_view symbol) {
  constexpr size_t kHashSize = 19;
  for (size_t at = 0;
       symbol.starts_with("_ZN") && (at = symbol.find("17h", at + 1)) != symbol.npos;) {
    if (symbol.find_first_not_of("0123456789abcdef", at + 3) == at + kHashSize &&
        symbol[at + kHashSize] == 'E')
      return at + kHashSize;
  }
  return 0;
}

}  // namespace

FunctionName FunctionName::Of(std::string_view symbol) {
  symbol = symbol.substr(0, symbol.find('@', 1));  // Its version.
  if (symbol.starts_with("_GLOBAL__sub_I_") && !symbol.ends_with(".cold"))
    return Plain(symbol);  // The rest is a file's name.
  const size_t unique = symbol.find(kUniqueSuffix);
  const size_t stem =
      unique == symbol.npos ? EndOfRustName(symbol) + 1 : unique + kUniqueSuffix.size();
  FunctionName name = Plain(symbol.substr(0, symbol.find('.', stem)));
  name.suffix = symbol.substr(name.source.size());
  if (IsShared(symbol)) name.kind = Kind::kShared;
  bool follows_body = false;
  for (std::string_view rest = name.suffix; !rest.empty();) {
    const std::string_view word = TakeWord(rest);
    // A body's number is its own, and GCC calls the other half of a coroutine Frame.destroy.
    const bool goes_on =
        follows_body && !word.empty() && (std::isdigit(word[0]) || word == "destroy");
    const Mark mark = goes_on ? Mark::kBody : MarkOf(word);
    follows_body = mark == Mark::kBody;
    if (follows_body) name.function = symbol.substr(0, symbol.size() - rest.size());
    if (mark == Mark::kPart) name.kind = Kind::kPart;
  }
  return name;
}

// LLVM's MachineOutliner.cpp and IROutliner.cpp; the thunks of -mharden-sls in LLVM and GCC.
bool FunctionName::IsShared(std::string_view symbol) {
  return symbol.starts_with("OUTLINED_FUNCTION_") || symbol.starts_with("outlined_ir_func_") ||
         symbol.starts_with("__llvm_slsblr_thunk_") || symbol.starts_with("__call_indirect_x");
}

std::string_view FunctionName::SplitFrom(std::string_view symbol) {
  for (std::string_view rest = Of(symbol).suffix; !rest.empty();) {
    const size_t start = symbol.size() - rest.size();
    const std::string_view word = TakeWord(rest);
    if (word == "cold" || word == "__part" || word == "eh") return symbol.substr(0, start);
  }
  return {};
}

bool FunctionName::Has(std::string_view word) const {
  for (std::string_view rest = suffix; !rest.empty();) {
    if (TakeWord(rest) == word) return true;
  }
  return false;
}

// FunctionSamples::getCanonicalFnName() cuts a name at its first dot. clang exempts only the
// functions that it gave unique names, of which an OpenMP region is not one.
std::string_view RecordInLlvm(std::string_view function) {
  const FunctionName name = FunctionName::Of(function);
  if (name.suffix.starts_with(".omp")) return WithoutUniqueSuffix(name.source);
  return name.source.find(kUniqueSuffix) == function.npos ? name.source : function;
}

// get_original_name() in auto-profile.cc.
std::string_view RecordInEarlyGcc(std::string_view function) {
  return FunctionName::Of(function).source;
}

bool IsLegacyRustNameWithDot(std::string_view function) {
  return function.starts_with("_ZN") && function.find("..") != function.npos;
}

bool IsInEveryFile(std::string_view function) {
  return function.starts_with("__cxx_global_") || function.starts_with("__tls_init");
}

bool IsVariantOf(std::string_view name, std::string_view other) {
  const auto [at, in_other] = std::ranges::mismatch(name, other);
  return name.size() == other.size() &&
         (at == name.end() ||
          (at != name.begin() && std::isdigit(*at) && std::isdigit(*in_other) &&
           std::strchr("CDI", at[-1]) && std::equal(at + 1, name.end(), in_other + 1)));
}

}  // namespace etmprof

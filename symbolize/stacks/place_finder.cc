#include "symbolize/stacks/place_finder.h"

#include <fmt/format.h>
#include <llvm/Support/JSON.h>

#include <algorithm>

#include "binary/demangle.h"
#include "binary/file_label.h"
#include "io/error.h"

namespace etmprof {

using llvm::json::fixUTF8;

uint32_t PlaceBook::Bracketed(std::string_view name) {
  const auto [entry, is_new] =
      functions_.try_emplace({nullptr, std::string(name), ""}, stacks_.functions.size());
  if (is_new) stacks_.functions.push_back({fixUTF8(fmt::format("[{}]", name))});
  return PlaceOf({{entry->second, 0}}, {});
}

uint32_t PlaceBook::ForFile(std::string_view recorded_path) {
  const std::string label = FileLabel(recorded_path);
  return Bracketed(label.substr(1, label.size() - 2));
}

uint32_t PlaceBook::FunctionNamed(const Section& section, std::string_view linkage_name,
                                  std::string origin) {
  const auto [entry, is_new] = functions_.try_emplace(
      {&section, std::string(linkage_name), std::move(origin)}, stacks_.functions.size());
  if (is_new) {
    stacks_.functions.push_back({.name = fixUTF8(Demangled(linkage_name)),
                                 .linkage_name = fixUTF8(linkage_name),
                                 .section = &section});
  }
  return entry->second;
}

uint32_t PlaceBook::PlaceOf(std::vector<SourceStacks::Line> lines, ElfAddress address) {
  const auto [entry, is_new] = places_.try_emplace(lines, stacks_.places.size());
  if (is_new) stacks_.places.push_back({std::move(lines), address});
  return entry->second;
}

PlaceFinder::PlaceFinder(const StackedBinary& binary, PlaceBook& book)
    : binary_(binary), book_(book) {
  const Execution& execution = *binary.execution;
  if (!execution.binary().debug) return;
  const auto note = [&](std::string_view problem) {
    book.stacks().problems.push_back(fmt::format("{}: {}", binary.section->label.path, problem));
  };
  try {
    debug_info_.emplace(DebugFiles::Of(execution.binary(), "Add that file with --symdir"),
                        execution.symbols(), DebugInfo::Need::kNames);
    ReadUnits();
    std::ranges::for_each(debug_info_->problems(), note);
  } catch (const Error& error) {
    note(error.what());
  }
}

// Finds all that ran ahead of need, so that only one unit is in memory at a time.
void PlaceFinder::ReadUnits() {
  for (const auto& unit : debug_info_->Units()) {
    for (const DebugInfo::Interval& interval : unit) {
      for (const Execution::Run& run : binary_.execution->RunsIn(interval.first, interval.end)) {
        for (ElfAddress at = std::max(run.first, interval.first);
             at < std::min(run.end, interval.end);)
          at = At(at).end;
      }
    }
    debug_info_->Forget();
  }
}

const FunctionSymbol* PlaceFinder::SymbolAt(ElfAddress address) const {
  const auto stubs = binary_.execution->stubs().named();
  const auto after = std::ranges::upper_bound(stubs, address, {}, &FunctionSymbol::address);
  if (after != stubs.begin() && address < after[-1].end()) return &after[-1];
  const Symbols& symbols = binary_.execution->symbols();
  const FunctionSymbol* symbol = symbols.AtOrBefore(address);
  // Of several aliases, the call graph takes the first too.
  return symbol && address < symbols.EndOf(*symbol) ? &symbols.At(symbol->address).front()
                                                    : nullptr;
}

uint32_t PlaceFinder::FunctionOf(const DebugFunction& function, uint32_t scope) {
  const std::string file = debug_info_->FileOf(function, scope).path;
  const uint32_t line = function.scopes[scope].declaration_line;
  // Units may spell a header's folder differently.
  const std::string_view file_name = std::string_view(file).substr(file.rfind('/') + 1);
  const uint32_t number = book_.FunctionNamed(*binary_.section, function.scopes[scope].name,
                                              fmt::format("{}:{}", file_name, line));
  SourceStacks::Function& known = book_.stacks().functions[number];
  if (!known.line) {
    known.line = line;
    known.file = fixUTF8(file);
  }
  if (scope == 0 && !known.symbol)
    known.symbol = SymbolAt(function.entry.value_or(function.spans[0].first));
  return number;
}

PlaceFinder::PlacedRange PlaceFinder::Find(ElfAddress address) {
  const ElfAddress next = address + binary_.execution->InstructionSize(address);
  if (const DebugFunction* function = debug_info_ ? debug_info_->FunctionAt(address) : nullptr) {
    const DebugFunction::Span& span = function->SpanAt(address);
    std::vector<SourceStacks::Line> lines;
    bool follows_part = false;
    for (uint32_t scope = span.scope, line = span.line;; scope = function->scopes[scope].parent) {
      // The call of a function's own part is no frame.
      if (!function->scopes[scope].name.empty() && !std::exchange(follows_part, false))
        lines.push_back({FunctionOf(*function, scope), line});
      if (scope == 0) break;
      line = function->scopes[scope].call_line;
      follows_part = function->scopes[scope].is_part;
    }
    std::ranges::reverse(lines);
    return {std::max(span.end, next), book_.PlaceOf(std::move(lines), address)};
  }
  const FunctionSymbol* symbol = SymbolAt(address);
  if (!symbol) return {next, book_.ForFile(binary_.section->label.path)};
  const uint32_t number =
      book_.FunctionNamed(*binary_.section, symbol->name, std::to_string(symbol->address.value));
  book_.stacks().functions[number].symbol = symbol;
  return {std::max(symbol->end(), next), book_.PlaceOf({{number, 0}}, address)};
}

PlaceFinder::PlacedRange PlaceFinder::At(ElfAddress address) {
  const auto after = known_.upper_bound(address);
  if (after != known_.begin() && address < std::prev(after)->second.end)
    return std::prev(after)->second;
  return known_.emplace_hint(after, address, Find(address))->second;
}

uint32_t PlaceFinder::DeclarationAt(ElfAddress address) {
  const uint32_t place = At(address).place;
  const uint32_t function = book_.stacks().places[place].lines[0].function;
  return book_.PlaceOf({{function, book_.stacks().functions[function].line}}, address);
}

}  // namespace etmprof

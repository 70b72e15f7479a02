#pragma once

#include <map>
#include <optional>

#include "symbolize/dwarf/debug_info.h"
#include "symbolize/stacks/source_stacks.h"

namespace etmprof {

// Numbers functions and places, once each, as it adds them to a SourceStacks.
class PlaceBook {
 public:
  explicit PlaceBook(SourceStacks& stacks) : stacks_(stacks) {}

  // A place with no code: [unknown], [cold] or [FILE].
  uint32_t Bracketed(std::string_view name);
  uint32_t ForFile(std::string_view recorded_path);
  // A new function has only its section and its names. `origin` tells static namesakes apart.
  uint32_t FunctionNamed(const Section& section, std::string_view linkage_name, std::string origin);
  uint32_t PlaceOf(std::vector<SourceStacks::Line> lines, ElfAddress address);

  SourceStacks& stacks() { return stacks_; }

 private:
  SourceStacks& stacks_;
  std::map<std::tuple<const Section*, std::string, std::string>, uint32_t> functions_;
  std::map<std::vector<SourceStacks::Line>, uint32_t> places_;
};

// Finds the places of one binary's addresses: by debug info, else by symbol.
class PlaceFinder {
 public:
  struct PlacedRange {
    ElfAddress end;
    uint32_t place;
  };

  PlaceFinder(const StackedBinary& binary, PlaceBook& book);

  // The instructions from there on that have one place.
  PlacedRange At(ElfAddress address);
  // Null in code that has no name.
  const FunctionSymbol* SymbolAt(ElfAddress address) const;
  // The declaration of the function that the address is in, whatever is inlined there.
  uint32_t DeclarationAt(ElfAddress address);

 private:
  void ReadUnits();
  PlacedRange Find(ElfAddress address);
  uint32_t FunctionOf(const DebugFunction& function, uint32_t scope);

  const StackedBinary binary_;
  PlaceBook& book_;
  std::optional<DebugInfo> debug_info_;
  std::map<ElfAddress, PlacedRange> known_;
};

}  // namespace etmprof

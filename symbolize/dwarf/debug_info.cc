// LLVM's own lookups by address take the first match, which may be code that the linker dropped or
// folded into its twin. So this keeps small indexes of its own.
#include "symbolize/dwarf/debug_info.h"

#include <absl/container/flat_hash_map.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugAbbrev.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugLine.h>

#include <algorithm>
#include <map>

#include "io/error.h"
#include "io/input_file.h"
#include "symbolize/dwarf/address_index.h"
#include "symbolize/dwarf/dwarf_units.h"
#include "symbolize/dwarf/marker_scopes.h"

namespace etmprof {
namespace {

namespace dwarf = llvm::dwarf;
using LineTable = llvm::DWARFDebugLine::LineTable;
using Sequence = llvm::DWARFDebugLine::Sequence;

// As after GCC's LTO, where a declaration is in another unit, which numbers its files otherwise.
constexpr uint32_t kUnknownFile = UINT32_MAX;

// gcc/input.h: from version 16, a discriminator has three fields.
struct GccDiscriminator {
  GccDiscriminator(uint32_t packed, Compiler compiler) : base(packed) {
    if (!compiler.is_gcc() || compiler.version < 16) return;
    base = packed & 0xff;
    multiplicity = std::max(1U, packed >> 8 & 0x7f);
    copy = packed >> 15 & 0x7ff;
  }
  uint32_t base, multiplicity = 1, copy = 0;
};

void UnpackDiscriminators(DebugFunction& function) {
  for (DebugFunction::Scope& scope : function.scopes) {
    const GccDiscriminator fields(scope.call_discriminator, function.compiler);
    std::tie(scope.call_discriminator, scope.call_copy) = std::tie(fields.base, fields.copy);
  }
  for (DebugFunction::Span& span : function.spans) {
    const GccDiscriminator fields(span.discriminator, function.compiler);
    std::tie(span.discriminator, span.multiplicity, span.copy) =
        std::tie(fields.base, fields.multiplicity, fields.copy);
  }
  for (DebugFunction::Marker& marker : function.markers)
    marker.discriminator = GccDiscriminator(marker.discriminator, function.compiler).base;
}

// GCC puts the call of a function's part on the line of its declaration.
void FindInlinedParts(DebugFunction& function) {
  for (DebugFunction::Scope& scope : std::span(function.scopes).subspan(1)) {
    const DebugFunction::Scope& parent = function.scopes[scope.parent];
    scope.is_part = scope.call_line == parent.declaration_line &&
                    scope.declaration_line == parent.declaration_line &&
                    (scope.name == parent.name ||
                     (scope.parent == 0 && parent.name.find(scope.name) != scope.name.npos));
  }
}

// GCC gives none for what it made up, such as a lambda or a coroutine's body, but counts from where
// that starts. Older Go gives none at all.
void AddMissingDeclarationLines(DebugFunction& function) {
  std::map<uint32_t, uint32_t> lowest;
  for (const DebugFunction::Span& span : function.spans) {
    if (!span.line || function.scopes[span.scope].declaration_line) continue;
    uint32_t& line = lowest.try_emplace(span.scope, span.line).first->second;
    line = std::min(line, span.line);
  }
  for (const auto& [scope, line] : lowest) function.scopes[scope].declaration_line = line;
}

// Where the innermost scope changes, with the scope from there on.
using ScopeMap = std::vector<std::pair<uint64_t, uint32_t>>;

struct ScopeRange {
  uint64_t first, end;
  uint32_t scope;
};

// Of the scopes that cover an address, the last is the innermost.
ScopeMap InnermostScopes(std::vector<ScopeRange>& ranges) {
  std::ranges::sort(ranges, {}, &ScopeRange::first);
  ScopeMap map = {{0, 0}};
  std::vector<ScopeRange> open = {{0, UINT64_MAX, 0}};  // By scope.
  for (auto next = ranges.begin(); next != ranges.end() || open.size() > 1;) {
    const uint64_t at = std::min(open.back().end, next == ranges.end() ? UINT64_MAX : next->first);
    for (; next != ranges.end() && next->first == at; ++next)
      open.insert(std::ranges::upper_bound(open, next->scope, {}, &ScopeRange::scope), *next);
    while (open.size() > 1 && open.back().end <= at) open.pop_back();
    map.emplace_back(at, open.back().scope);
  }
  return map;
}

}  // namespace

void KeepFirstProblems(std::set<std::string>& problems) {
  constexpr size_t kMostProblems = 5;
  while (problems.size() > kMostProblems) problems.erase(std::prev(problems.end()));
}

const DebugFunction::Span& DebugFunction::SpanAt(ElfAddress address) const {
  return std::ranges::upper_bound(spans, address, {}, &Span::first)[-1];
}

std::vector<std::span<const DebugFunction::Span>> DebugFunction::Stretches() const {
  std::vector<std::span<const Span>> stretches;
  for (size_t first = 0, end = 1; first < spans.size(); ++end) {
    if (end < spans.size() && spans[end].first == spans[end - 1].end) continue;
    stretches.push_back(std::span(spans).subspan(first, end - first));
    first = end;
  }
  return stretches;
}

class DebugInfo::Reader {
 public:
  Reader(DebugFiles files, const Symbols& symbols, Need need, std::set<std::string>& problems)
      : symbols_(symbols),
        need_(need),
        problems_(problems),
        dwarf_(std::move(files), std::bind_front(&Reader::Note, this)) {
    for (const auto& unit : dwarf_.context().compile_units()) {
      for (const auto& range : RangesOf(*unit)) {
        unit_index_.Add(range.LowPC, range.HighPC, unit.get());
      }
    }
    unit_index_.Sort();
    SettleClashes();
  }

  std::vector<std::vector<Interval>> Units() const {
    std::vector<std::vector<Interval>> units;
    llvm::DenseMap<const llvm::DWARFUnit*, size_t> numbers;
    for (auto rest = unit_index_.entries(); !rest.empty();) {
      const auto same = unit_index_.At(rest[0].first);
      rest = rest.subspan(same.size());
      const size_t number = numbers.try_emplace(same[0].value, units.size()).first->second;
      if (number == units.size()) units.emplace_back();
      units[number].push_back(
          {{same[0].first},
           {std::min(same.back().end, rest.empty() ? UINT64_MAX : rest[0].first)}});
    }
    return units;
  }

  bool UnitsReferToEachOther() {
    for (const auto& unit : dwarf_.context().compile_units()) {
      if (!unit->getAbbreviations()) continue;
      for (const auto& abbreviation : *unit->getAbbreviations()) {
        for (const auto& attribute : abbreviation.attributes()) {
          if (attribute.Form == dwarf::DW_FORM_ref_addr) return true;
        }
      }
    }
    return false;
  }

  void Forget() {
    constexpr uint64_t kBytesBetweenReleases = 16 << 20;
    for (const auto& [unit, content] : units_) {
      dwarf_.context().clearLineTableForUnit(unit);
      unreleased_bytes_ += unit->getLength();
      unit->clear();
    }
    dwarf_.CloseUnits();
    files_.clear();
    units_.clear();
    functions_.clear();
    declarations_.clear();
    last_ = {};
    if (unreleased_bytes_ < kBytesBetweenReleases) return;
    unreleased_bytes_ = 0;
    ReleasePages(dwarf_.file().bytes());
  }

  const DebugFunction* FunctionAt(ElfAddress address) {
    if (address.value >= last_.first && address.value < last_.end) return last_.value;
    for (const auto& entry : unit_index_.At(address.value)) {
      const auto [unit, is_new_unit] = units_.try_emplace(entry.value);
      if (is_new_unit) ReadUnit(*entry.value, unit->second);
      const auto found = unit->second.functions.At(address.value);
      if (found.empty()) continue;
      const auto [function, is_new] = functions_.try_emplace({&unit->second, found[0].value});
      if (is_new)
        function->second = ReadFunction(unit->second.entries->At(found[0].value), unit->second);
      last_ = {found[0].first, std::min(found[0].end, found.back().end),
               function->second.scopes[0].name.empty() ? nullptr : &function->second};
      return last_.value;
    }
    return nullptr;
  }

  std::vector<const DebugFunction*> FunctionsIn(Interval interval) {
    std::vector<const DebugFunction*> functions;
    FunctionAt(interval.first);  // That reads the unit.
    for (const auto& unit : unit_index_.At(interval.first.value)) {
      const auto all = units_[unit.value].functions.entries();
      auto next = std::ranges::lower_bound(all, interval.first.value, {},
                                           [](const auto& entry) { return entry.first; });
      for (; next != all.end() && next->first < interval.end.value; ++next) {
        const DebugFunction* function = FunctionAt({next->first});
        if (function && function->spans[0].first.value == next->first &&
            (functions.empty() || functions.back() != function))
          functions.push_back(function);
      }
    }
    return functions;
  }

  const SourceFile& FileOf(const DebugFunction& function, uint32_t scope) {
    const auto [skeleton, entry] = EntryOf(function);
    const DwarfEntry named = scope ? entry.reader->At(function.scopes[scope].offset) : entry;
    const auto file = dwarf_.FileOf(named, *skeleton);
    return file ? FileIn(*file->first, file->second) : FileIn(*skeleton, kUnknownFile);
  }

  const SourceFile& FileNumbered(const DebugFunction& function, uint32_t number) {
    return FileIn(*EntryOf(function).first, number);
  }

 private:
  struct Unit {
    EntryReader* entries = nullptr;
    AddressIndex<uint64_t> functions;  // Their entries' offsets.
    AddressIndex<const Sequence*> sequences;
    const LineTable* lines = nullptr;
    Compiler compiler;
    // By name, once a part has asked for its parent's.
    mutable std::map<std::string_view, uint32_t> declaration_lines;
    // For GCC: where each function that was also inlined has code of its own.
    absl::flat_hash_map<DwarfEntry::Id, ElfAddress> out_of_line;
    uint64_t dropped_end = 0;  // Of the longest section that the linker dropped from it.
  };

  void Note(const std::string& problem) {
    problems_.insert(problem);
    KeepFirstProblems(problems_);
  }

  // With its unit.
  std::pair<llvm::DWARFUnit*, DwarfEntry> EntryOf(const DebugFunction& function) {
    const uint64_t address = function.spans[0].first.value;
    for (const auto& entry : unit_index_.At(address)) {
      const Unit& unit = units_[entry.value];
      for (const auto& found : unit.functions.At(address))
        return {entry.value, unit.entries->At(found.value)};
    }
    throw Error("its debug info is damaged: a function lies outside its unit. Build it again");
  }

  const SourceFile& FileIn(llvm::DWARFUnit& unit, uint32_t number) {
    const auto [entry, is_new] = files_.try_emplace({&unit, number});
    SourceFile& file = entry->second;
    const LineTable* lines = is_new ? unit.getContext().getLineTableForUnit(&unit) : nullptr;
    if (!lines || !lines->hasFileAtIndex(number)) return file;
    lines->getFileNameByIndex(number, dwarf_.Text(unit.getUnitDIE().find(dwarf::DW_AT_comp_dir)),
                              llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath,
                              file.path);
    if (lines->Prologue.ContentTypes.HasMD5)
      file.md5 = lines->Prologue.getFileNameEntry(number).Checksum.digest().str();
    return file;
  }

  // Where units claim each other's addresses, each keeps only those of its real functions.
  void SettleClashes() {
    const auto clashing = unit_index_.Clashing();
    const llvm::SetVector<llvm::DWARFUnit*> doubtful(clashing.begin(), clashing.end());
    if (doubtful.empty()) return;
    const auto claims = std::exchange(unit_index_, {});
    for (const auto& [first, end, unit] : claims.entries()) {
      if (!doubtful.contains(unit)) unit_index_.Add(first, end, unit);
    }
    for (llvm::DWARFUnit* unit : doubtful) {
      ReadUnit(*unit, units_[unit]);
      for (const auto& function : units_[unit].functions.entries())
        unit_index_.Add(function.first, function.end, unit);
      Forget();
    }
    unit_index_.Sort();
  }

  static bool IsLive(uint64_t first, uint64_t end) { return first > 1 && first < end; }

  llvm::DWARFAddressRangesVector RangesOf(llvm::DWARFUnit& unit) {
    if (unit.getUnitDIE()) return Live(unit.getUnitDIE().getAddressRanges());
    Note("its debug info is damaged: a unit has no entries");
    return {};
  }

  llvm::DWARFAddressRangesVector RangesOf(const DwarfEntry& entry) {
    return Live(entry.reader->Ranges(entry));
  }

  llvm::DWARFAddressRangesVector Live(llvm::Expected<llvm::DWARFAddressRangesVector> ranges) {
    if (!ranges) {
      dwarf_.NoteDamage(ranges.takeError());
      return {};
    }
    // Thumb code may have its mark in bit 0.
    for (auto& range : *ranges) range = {range.LowPC & ~1ULL, range.HighPC & ~1ULL};
    std::erase_if(*ranges, [](const auto& range) { return !IsLive(range.LowPC, range.HighPC); });
    return std::move(*ranges);
  }

  // A linker may leave a dropped section's functions at their offsets from 0, where other code
  // lies. There, only the symbol table tells which function is real.
  bool IsReal(const DwarfEntry& die, const llvm::DWARFAddressRange& range, const Unit& unit) {
    if (range.LowPC >= unit.dropped_end) return true;
    const FunctionSymbol* before = symbols_.AtOrBefore({range.HighPC - 1});
    if (!symbols_.has_locals() && (!before || before->end().value <= range.LowPC)) return true;
    const DwarfUnits::Declaration declaration = dwarf_.DeclarationOf(die);
    return std::ranges::any_of(symbols_.At({range.LowPC}), [&](const FunctionSymbol& symbol) {
      return declaration.linkage_name.empty() && symbol.name.starts_with("_Z")
                 ? symbol.size == range.HighPC - range.LowPC
                 : IsVariantOf(symbol.SourceName(), NameOf(declaration.name(), unit).source);
    });
  }

  // A dropped section's lines follow one another from address 0.
  void ReadLines(llvm::DWARFUnit& skeleton, Unit& unit) {
    constexpr uint64_t kLongestPadding = 256;
    unit.lines = dwarf_.context().getLineTableForUnit(&skeleton);
    if (!unit.lines) return;
    for (const Sequence& sequence : unit.lines->Sequences) {
      if (IsLive(sequence.LowPC, sequence.HighPC)) {
        unit.sequences.Add(sequence.LowPC & ~1ULL, sequence.HighPC, &sequence);
      } else {
        unit.dropped_end = std::max(unit.dropped_end, sequence.HighPC);
      }
    }
    unit.sequences.Sort();
    for (const auto& [first, end, sequence] : unit.sequences.entries()) {
      if (!unit.dropped_end || first > unit.dropped_end + kLongestPadding) break;
      unit.dropped_end = std::max(unit.dropped_end, end);
    }
  }

  // Of lines that overlap, the real ones start and end with real functions.
  static void DropDeadLines(Unit& unit) {
    if (!unit.dropped_end) return;
    const auto clashing = unit.sequences.Clashing();
    const std::set<const Sequence*> doubtful(clashing.begin(), clashing.end());
    const auto all = std::exchange(unit.sequences, {});
    for (const auto& [first, end, sequence] : all.entries()) {
      const auto opening = unit.functions.At(first), closing = unit.functions.At(end - 1);
      if (!doubtful.contains(sequence) || (!opening.empty() && opening[0].first == first &&
                                           !closing.empty() && closing[0].end == end))
        unit.sequences.Add(first, end, sequence);
    }
  }

  void ReadUnit(llvm::DWARFUnit& skeleton, Unit& unit) {
    unit.entries = dwarf_.EntriesOf(skeleton);
    if (!unit.entries) return;
    const llvm::DWARFDie root = unit.entries->unit().getUnitDIE();
    unit.compiler = Compiler::NamedIn(dwarf_.Text(root.find(dwarf::DW_AT_producer)));
    ReadLines(skeleton, unit);

    bool has_declarations = need_ == Need::kNames;
    unit.entries->ForEachFunction(true, [&](const DwarfEntry& die) {
      for (const auto& range : RangesOf(die)) {
        if (IsReal(die, range, unit)) unit.functions.Add(range.LowPC, range.HighPC, die.offset);
        has_declarations = has_declarations || dwarf_.DeclarationOf(die).line != 0;
      }
    });
    if (unit.entries->is_damaged()) Note("its debug info is damaged: an entry cannot be read");
    unit.functions.Sort();
    DropDeadLines(unit);
    if (unit.compiler.is_gcc()) {
      for (const auto& [first, end, offset] : unit.functions.entries()) {
        if (const auto origin = dwarf_.Referenced(unit.entries->At(offset), DwarfEntry::kOrigin))
          unit.out_of_line.try_emplace(origin.id(), ElfAddress{first});
      }
    }
    if (has_declarations) return;
    unit.functions = {};
    const bool is_assembly =
        dwarf::toUnsigned(root.find(dwarf::DW_AT_language), 0) == dwarf::DW_LANG_Mips_Assembler;
    if (unit.compiler.is_llvm() && !is_assembly)
      Note("some of it has line tables only. Add -fdebug-info-for-profiling, or use -g");
  }

  // GCC's debug info has no linkage name for a C++ function that is local to its file, and many of
  // those share a plain name. For a constructor it may have one that no symbol has. Compilers look
  // a function up by its symbol.
  std::string_view SymbolOf(std::string_view name, ElfAddress address) const {
    std::string_view best;
    for (const FunctionSymbol& symbol : symbols_.At(address)) {
      const FunctionName parsed = symbol.Parsed();
      if (parsed.function == name || parsed.source == name) return parsed.function;
      if (name.starts_with("_Z") ? IsVariantOf(parsed.function, name)
                                 : symbol.name.starts_with("_Z") &&
                                       (best.empty() || symbol.name.find(name) != name.npos))
        best = parsed.function;
    }
    return best.empty() ? name : best;
  }

  DebugFunction ReadFunction(const DwarfEntry& die, const Unit& unit) {
    DebugFunction function{.scopes = {ScopeOf(die, 0, unit)}, .compiler = unit.compiler};
    const ScopeMap scopes = AddInlined(die, unit, function);
    auto ranges = RangesOf(die);
    for (const auto& range : ranges) {
      const FunctionSymbol* symbol = symbols_.AtOrBefore({range.LowPC});
      const bool is_part = symbol && symbol->address.value == range.LowPC &&
                           symbol->Parsed().kind == FunctionName::Kind::kPart;
      if (!function.entry && !is_part) function.entry = {range.LowPC};
    }
    DebugFunction::Scope& own = function.scopes[0];
    if (!own.name.empty()) own.name = SymbolOf(own.name, {ranges[0].LowPC});
    // A part that is a function of its own has no declaration. LLVM may name it after any block.
    const FunctionName declared = NameOf(dwarf_.DeclarationOf(die).name(), unit);
    if (declared.kind == FunctionName::Kind::kPart ||
        (!own.declaration_line && !declared.suffix.empty() &&
         declared.function == declared.source && unit.compiler.is_llvm() &&
         !IsInEveryFile(declared.source))) {
      function.entry.reset();
      if (!own.declaration_line) own.declaration_line = DeclarationLineOf(own.name, unit);
    }
    std::ranges::sort(ranges, {}, &llvm::DWARFAddressRange::LowPC);
    for (const auto& range : ranges) AddSpans(range, unit, scopes, function);
    if (unit.compiler.is_gcc() || unit.compiler.is_go()) AddMissingDeclarationLines(function);
    if (unit.compiler.is_gcc()) {
      AddMarkers(ranges, unit, function);
      FindInlinedParts(function);
      UnpackDiscriminators(function);
    }
    return function;
  }

  static FunctionName NameOf(std::string_view name, const Unit& unit) {
    return unit.compiler.is_go() ? FunctionName::Plain(name) : FunctionName::Of(name);
  }

  // Of the unit's function of that name, or else 0.
  uint32_t DeclarationLineOf(std::string_view name, const Unit& unit) {
    if (unit.declaration_lines.empty()) {
      unit.entries->ForEachFunction(false, [&](const DwarfEntry& die) {
        if (die.Has(DwarfEntry::kIsDeclaration)) return;
        if (const auto declaration = dwarf_.DeclarationOf(die); declaration.line)
          unit.declaration_lines.emplace(NameOf(declaration.name(), unit).function,
                                         declaration.line);
      });
    }
    const auto found = unit.declaration_lines.find(name);
    return found == unit.declaration_lines.end() ? 0 : found->second;
  }

  DebugFunction::Scope DeclaredScope(const DwarfEntry& named, const Unit& unit) {
    const DwarfUnits::Declaration declaration = dwarf_.DeclarationOf(named);
    DebugFunction::Scope scope{.name = NameOf(declaration.name(), unit).function,
                               .declaration_line = declaration.line,
                               .declaration_file = declaration.file.value_or(kUnknownFile)};
    if (named.reader != unit.entries) scope.declaration_file = kUnknownFile;
    // Once a profile has a function's symbol, GCC no longer looks for its plain name.
    const auto own_code = unit.out_of_line.find(named.id());
    if (declaration.linkage_name.empty() && own_code != unit.out_of_line.end())
      scope.name = SymbolOf(scope.name, own_code->second);
    return scope;
  }

  DebugFunction::Scope ScopeOf(const DwarfEntry& die, uint32_t parent, const Unit& unit) {
    using enum DwarfEntry::Attribute;
    DebugFunction::Scope scope;
    if (die.tag == dwarf::DW_TAG_inlined_subroutine && die.Has(kOrigin)) {
      // Many inlined copies share one origin, whose name takes several lookups to reach.
      const auto [known, is_new] =
          declarations_.try_emplace({&unit, die.values[kOrigin] << 16 | die.forms[kOrigin]});
      if (is_new) known->second = DeclaredScope(dwarf_.Referenced(die, kOrigin), unit);
      scope = known->second;
    } else {
      scope = DeclaredScope(die, unit);
    }
    scope.parent = parent;
    scope.offset = die.offset;
    if (const auto entry = die.reader->Address(die, kEntryPc)) scope.entry = {*entry};
    scope.call_file = die.values[kCallFile];
    scope.call_line = die.values[kCallLine];
    scope.call_column = die.values[kCallColumn];
    scope.call_discriminator = die.values[kDiscriminator];
    return scope;
  }

  ScopeMap AddInlined(const DwarfEntry& die, const Unit& unit, DebugFunction& function) {
    std::vector<ScopeRange> ranges;
    llvm::SmallVector<uint32_t, 32> parents = {0};
    die.reader->ForEachInlined(die, [&](const DwarfEntry& call, size_t depth) {
      const uint32_t scope = function.scopes.size();
      function.scopes.push_back(ScopeOf(call, parents[depth], unit));
      parents.resize(depth + 1);
      parents.push_back(scope);
      for (const auto& range : RangesOf(call)) ranges.push_back({range.LowPC, range.HighPC, scope});
    });
    return InnermostScopes(ranges);
  }

  // The rows from the one that covers `address`. Folded functions each keep their sequence, and the
  // function's own is the one that starts nearest to its declaration.
  static std::span<const llvm::DWARFDebugLine::Row> RowsAt(const Unit& unit, uint64_t address,
                                                           uint32_t declaration_line) {
    const auto candidates = unit.sequences.At(address);
    if (candidates.empty()) return {};
    const Sequence& sequence =
        *std::ranges::min_element(candidates, {}, [&](const auto& entry) {
           return unit.lines->Rows[entry.value->FirstRowIndex].Line - declaration_line;
         })->value;
    const std::span rows(&unit.lines->Rows[sequence.FirstRowIndex],
                         sequence.LastRowIndex - sequence.FirstRowIndex);
    const auto after = std::ranges::upper_bound(
        rows, address, {}, [](const auto& row) { return row.Address.Address & ~1ULL; });
    return {std::prev(after), rows.end()};
  }

  static void AddSpans(const llvm::DWARFAddressRange& range, const Unit& unit,
                       const ScopeMap& scopes, DebugFunction& function) {
    std::span<const llvm::DWARFDebugLine::Row> rows;
    const auto next_row_start = [&] {
      return rows.size() > 1 ? rows[1].Address.Address & ~1ULL : UINT64_MAX;
    };
    auto next_scope = std::ranges::upper_bound(scopes, std::pair(range.LowPC, UINT32_MAX));
    for (uint64_t at = range.LowPC; at < range.HighPC;) {
      while (next_row_start() <= at) rows = rows.subspan(1);
      if (rows.size() < 2) rows = RowsAt(unit, at, function.scopes[0].declaration_line);
      while (next_scope != scopes.end() && next_scope->first <= at) ++next_scope;
      const uint64_t end =
          std::min<uint64_t>({range.HighPC, next_row_start(),
                              next_scope == scopes.end() ? UINT64_MAX : next_scope->first});
      function.spans.push_back({{at},
                                {end},
                                std::prev(next_scope)->second,
                                rows.empty() ? 0 : rows[0].Line,
                                rows.empty() ? 0 : rows[0].Discriminator,
                                rows.empty() ? 0U : rows[0].Column,
                                rows.empty() ? 0U : rows[0].File});
      at = end;
    }
  }

  // Without statement frontiers, as at -O0, is_stmt marks any new line, and rows are never empty.
  static void AddMarkers(const llvm::DWARFAddressRangesVector& ranges, const Unit& unit,
                         DebugFunction& function) {
    if (std::ranges::count(function.scopes, kUnknownFile, &DebugFunction::Scope::declaration_file))
      return;
    const MarkerScopes scopes(function);
    bool has_empty_rows = false;
    for (const auto& range : ranges) {
      const auto rest = RowsAt(unit, range.LowPC, function.scopes[0].declaration_line);
      const auto address_of = [](const auto* row) { return row->Address.Address & ~1ULL; };
      const auto* row = rest.data();
      while (row && row != unit.lines->Rows.data() && !row[-1].EndSequence &&
             address_of(row - 1) == range.LowPC)
        --row;
      for (; row && !row->EndSequence && address_of(row) < range.HighPC; ++row) {
        if (!row->IsStmt || address_of(row) < range.LowPC) continue;
        has_empty_rows = has_empty_rows || address_of(row) == address_of(row + 1);
        const ElfAddress address{address_of(row)};
        if (const auto scope = scopes.ScopeOf(address, row->File, row->Line))
          function.markers.push_back({address, *scope, row->Line, row->Discriminator, row->Column});
      }
    }
    if (!has_empty_rows) function.markers.clear();
  }

  const Symbols& symbols_;
  const Need need_;
  std::set<std::string>& problems_;
  DwarfUnits dwarf_;
  AddressIndex<llvm::DWARFUnit*> unit_index_;
  std::map<llvm::DWARFUnit*, Unit> units_;
  std::map<std::pair<const Unit*, uint64_t>, DebugFunction> functions_;
  absl::flat_hash_map<std::pair<const Unit*, uint64_t>, DebugFunction::Scope> declarations_;
  std::map<std::pair<llvm::DWARFUnit*, uint32_t>, SourceFile> files_;
  AddressIndex<const DebugFunction*>::Entry last_{};  // The next address is mostly in it too.
  uint64_t unreleased_bytes_ = 0;
};

DebugInfo::DebugInfo(DebugFiles files, const Symbols& symbols, Need need)
    : reader_(std::make_unique<Reader>(std::move(files), symbols, need, problems_)) {}

DebugInfo::~DebugInfo() = default;

std::vector<std::vector<DebugInfo::Interval>> DebugInfo::Units() const { return reader_->Units(); }

bool DebugInfo::UnitsReferToEachOther() const { return reader_->UnitsReferToEachOther(); }

void DebugInfo::Forget() { reader_->Forget(); }

std::vector<const DebugFunction*> DebugInfo::FunctionsIn(Interval interval) {
  return reader_->FunctionsIn(interval);
}

const SourceFile& DebugInfo::FileNumbered(const DebugFunction& function, uint32_t number) {
  return reader_->FileNumbered(function, number);
}

const SourceFile& DebugInfo::FileOf(const DebugFunction& function, uint32_t scope) {
  return reader_->FileOf(function, scope);
}

const DebugFunction* DebugInfo::FunctionAt(ElfAddress address) {
  return reader_->FunctionAt(address);
}

}  // namespace etmprof

// LLVM's own lookups by address take the first match, which may be code that the linker dropped or
// folded into its twin. So this keeps small indexes of its own.
#include "symbolize/dwarf/debug_info.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugAbbrev.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugLine.h>

#include <algorithm>
#include <map>

#include "io/input_file.h"
#include "symbolize/dwarf/address_index.h"
#include "symbolize/dwarf/dwarf_units.h"
#include "symbolize/dwarf/marker_scopes.h"

namespace etmprof {
namespace {

namespace dwarf = llvm::dwarf;
using llvm::DWARFDie;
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

// For each address where the innermost scope changes, the scope from there on.
using ScopeMap = std::map<uint64_t, uint32_t>;

void Paint(ScopeMap& map, uint64_t first, uint64_t end, uint32_t scope) {
  const uint32_t after = std::prev(map.upper_bound(end))->second;
  map.erase(map.lower_bound(first), map.upper_bound(end));
  map[first] = scope;
  map[end] = after;
}

}  // namespace

void KeepFirstProblems(std::set<std::string>& problems) {
  constexpr size_t kMostProblems = 5;
  while (problems.size() > kMostProblems) problems.erase(std::prev(problems.end()));
}

const DebugFunction::Span& DebugFunction::SpanAt(ElfAddress address) const {
  return std::ranges::upper_bound(spans, address, {}, &Span::first)[-1];
}

class DebugInfo::Reader {
 public:
  Reader(DebugFiles files, const Symbols& symbols, Need need, std::set<std::string>& problems)
      : symbols_(symbols),
        need_(need),
        problems_(problems),
        dwarf_(std::move(files), std::bind_front(&Reader::Note, this)) {
    for (const auto& unit : dwarf_.context().compile_units()) {
      for (const auto& range : RangesOf(unit->getUnitDIE())) {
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
    dwarf_.CloseSplitUnits();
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
      const auto [function, is_new] = functions_.try_emplace(found[0].value.getDebugInfoEntry());
      if (is_new) function->second = ReadFunction(found[0].value, unit->second);
      last_ = {found[0].first, std::min(found[0].end, found.back().end),
               function->second.scopes[0].name.empty() ? nullptr : &function->second};
      return last_.value;
    }
    return nullptr;
  }

  std::string FileOf(const DebugFunction& function, uint32_t scope) {
    const ElfAddress address = function.spans[0].first;
    for (const auto& entry : unit_index_.At(address.value)) {
      for (const auto& found : units_[entry.value].functions.At(address.value))
        return dwarf_.FileOf(EntryOfScope(found.value, scope), *entry.value);
    }
    return "";
  }

 private:
  struct Unit {
    AddressIndex<DWARFDie> functions;
    AddressIndex<const Sequence*> sequences;
    const LineTable* lines = nullptr;
    Compiler compiler;
    // By name, once a part has asked for its parent's.
    mutable std::map<std::string_view, uint32_t> declaration_lines;
    // For GCC: where each function that was also inlined has code of its own.
    llvm::DenseMap<const llvm::DWARFDebugInfoEntry*, ElfAddress> out_of_line;
    uint64_t dropped_end = 0;  // Of the longest section that the linker dropped from it.
  };

  void Note(const std::string& problem) {
    problems_.insert(problem);
    KeepFirstProblems(problems_);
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

  llvm::DWARFAddressRangesVector RangesOf(const DWARFDie& die) {
    if (!die) {
      Note("its debug info is damaged: a unit has no entries");
      return {};
    }
    auto ranges = die.getAddressRanges();
    if (!ranges) {
      dwarf_.NoteDamage(ranges.takeError());
      return {};
    }
    // Thumb code may have its mark in bit 0.
    for (auto& range : *ranges) range = {range.LowPC & ~1ULL, range.HighPC & ~1ULL};
    std::erase_if(*ranges, [](const auto& range) { return !IsLive(range.LowPC, range.HighPC); });
    return *ranges;
  }

  // A linker may leave a dropped section's functions at their offsets from 0, where other code
  // lies. There, only the symbol table tells which function is real.
  bool IsReal(const DWARFDie& die, const llvm::DWARFAddressRange& range, const Unit& unit) const {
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
    const DWARFDie root = dwarf_.FullUnit(skeleton);
    if (!root) return;
    unit.compiler = Compiler::NamedIn(dwarf_.Text(root.find(dwarf::DW_AT_producer)));
    ReadLines(skeleton, unit);

    bool has_declarations = need_ == Need::kNames;
    for (const llvm::DWARFDebugInfoEntry& entry : root.getDwarfUnit()->dies()) {
      if (entry.getTag() != dwarf::DW_TAG_subprogram) continue;
      const DWARFDie die(root.getDwarfUnit(), &entry);
      for (const auto& range : RangesOf(die)) {
        if (IsReal(die, range, unit)) unit.functions.Add(range.LowPC, range.HighPC, die);
        has_declarations = has_declarations || dwarf_.DeclarationOf(die).line != 0;
      }
    }
    unit.functions.Sort();
    DropDeadLines(unit);
    if (unit.compiler.is_gcc()) {
      for (const auto& [first, end, die] : unit.functions.entries()) {
        if (const DWARFDie origin = dwarf_.Referenced(die, dwarf::DW_AT_abstract_origin))
          unit.out_of_line.try_emplace(origin.getDebugInfoEntry(), ElfAddress{first});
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

  DebugFunction ReadFunction(const DWARFDie& die, const Unit& unit) {
    DebugFunction function{.scopes = {ScopeOf(die, 0, unit)}, .compiler = unit.compiler};
    ScopeMap scopes = {{0, 0}};
    AddInlined(die, 0, unit, function, scopes);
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
         declared.function == declared.source && unit.compiler.is_llvm())) {
      function.entry.reset();
      if (!own.declaration_line) own.declaration_line = DeclarationLineOf(own.name, die, unit);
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

  // Of the function of that name that is in the same unit as `part`, or else 0.
  uint32_t DeclarationLineOf(std::string_view name, const DWARFDie& part, const Unit& unit) const {
    if (unit.declaration_lines.empty()) {
      for (const llvm::DWARFDebugInfoEntry& entry : part.getDwarfUnit()->dies()) {
        const DWARFDie die(part.getDwarfUnit(), &entry);
        if (entry.getTag() != dwarf::DW_TAG_subprogram || die.find(dwarf::DW_AT_declaration))
          continue;
        if (const auto declaration = dwarf_.DeclarationOf(die); declaration.line)
          unit.declaration_lines.emplace(NameOf(declaration.name(), unit).function,
                                         declaration.line);
      }
    }
    const auto found = unit.declaration_lines.find(name);
    return found == unit.declaration_lines.end() ? 0 : found->second;
  }

  DebugFunction::Scope ScopeOf(const DWARFDie& die, uint32_t parent, const Unit& unit) {
    // Many inlined copies share one origin, whose name takes several lookups to reach.
    const DWARFDie origin = dwarf_.Referenced(die, dwarf::DW_AT_abstract_origin);
    const DWARFDie& named =
        origin && die.getTag() == dwarf::DW_TAG_inlined_subroutine ? origin : die;
    const auto [known, is_new] = declarations_.try_emplace(named.getDebugInfoEntry());
    if (is_new) {
      const DwarfUnits::Declaration declaration = dwarf_.DeclarationOf(named);
      known->second = {.name = NameOf(declaration.name(), unit).function,
                       .declaration_line = declaration.line,
                       .declaration_file = declaration.file.value_or(kUnknownFile)};
      // Once a profile has a function's symbol, GCC no longer looks for its plain name.
      const auto own_code = unit.out_of_line.find(named.getDebugInfoEntry());
      if (declaration.linkage_name.empty() && own_code != unit.out_of_line.end())
        known->second.name = SymbolOf(known->second.name, own_code->second);
    }
    DebugFunction::Scope scope = known->second;
    scope.parent = parent;
    if (named.getDwarfUnit() != die.getDwarfUnit()) scope.declaration_file = kUnknownFile;
    if (const auto entry = dwarf::toAddress(die.find(dwarf::DW_AT_entry_pc)))
      scope.entry = {*entry};
    uint32_t unused = 0;
    die.getCallerFrame(unused, scope.call_line, scope.call_column, scope.call_discriminator);
    return scope;
  }

  void AddInlined(const DWARFDie& die, uint32_t scope, const Unit& unit, DebugFunction& function,
                  ScopeMap& scopes) {
    for (const DWARFDie& child : die.children()) {
      if (child.getTag() == dwarf::DW_TAG_lexical_block)
        AddInlined(child, scope, unit, function, scopes);
      if (child.getTag() != dwarf::DW_TAG_inlined_subroutine) continue;
      const uint32_t inlined = function.scopes.size();
      function.scopes.push_back(ScopeOf(child, scope, unit));
      for (const auto& range : RangesOf(child)) Paint(scopes, range.LowPC, range.HighPC, inlined);
      AddInlined(child, inlined, unit, function, scopes);
    }
  }

  // Counts `scope` down in the order of AddInlined().
  static DWARFDie EntryOfScope(const DWARFDie& die, uint32_t& scope) {
    if (die.getTag() != dwarf::DW_TAG_lexical_block && scope-- == 0) return die;
    for (const DWARFDie& child : die.children()) {
      const bool has_code = child.getTag() == dwarf::DW_TAG_lexical_block ||
                            child.getTag() == dwarf::DW_TAG_inlined_subroutine;
      if (const DWARFDie found = has_code ? EntryOfScope(child, scope) : DWARFDie()) return found;
    }
    return {};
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
    for (uint64_t at = range.LowPC; at < range.HighPC;) {
      while (next_row_start() <= at) rows = rows.subspan(1);
      if (rows.size() < 2) rows = RowsAt(unit, at, function.scopes[0].declaration_line);
      const auto next_scope = scopes.upper_bound(at);
      const uint64_t end =
          std::min<uint64_t>({range.HighPC, next_row_start(),
                              next_scope == scopes.end() ? UINT64_MAX : next_scope->first});
      function.spans.push_back({{at},
                                {end},
                                std::prev(next_scope)->second,
                                rows.empty() ? 0 : rows[0].Line,
                                rows.empty() ? 0 : rows[0].Discriminator,
                                rows.empty() ? 0U : rows[0].Column});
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
  std::map<const llvm::DWARFDebugInfoEntry*, DebugFunction> functions_;
  llvm::DenseMap<const llvm::DWARFDebugInfoEntry*, DebugFunction::Scope> declarations_;
  AddressIndex<const DebugFunction*>::Entry last_{};  // The next address is mostly in it too.
  uint64_t unreleased_bytes_ = 0;
};

DebugInfo::DebugInfo(DebugFiles files, const Symbols& symbols, Need need)
    : reader_(std::make_unique<Reader>(std::move(files), symbols, need, problems_)) {}

DebugInfo::~DebugInfo() = default;

std::vector<std::vector<DebugInfo::Interval>> DebugInfo::Units() const { return reader_->Units(); }

bool DebugInfo::UnitsReferToEachOther() const { return reader_->UnitsReferToEachOther(); }

void DebugInfo::Forget() { reader_->Forget(); }

std::string DebugInfo::FileOf(const DebugFunction& function, uint32_t scope) {
  return reader_->FileOf(function, scope);
}

const DebugFunction* DebugInfo::FunctionAt(ElfAddress address) {
  return reader_->FunctionAt(address);
}

}  // namespace etmprof

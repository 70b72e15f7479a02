// LLVM's own lookups by address take the first match, which may be code that the linker dropped
// (and left at address 0) or folded into its twin. So this keeps small indexes of its own.
#include "symbolize/debug_info.h"

#include <fmt/core.h>
#include <llvm/DebugInfo/DWARF/DWARFCompileUnit.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugAbbrev.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugLine.h>
#include <llvm/Support/Path.h>

#include <algorithm>
#include <map>

#include "io/input_file.h"

namespace etmprof {
namespace {

namespace dwarf = llvm::dwarf;
using llvm::DWARFDie;
using LineTable = llvm::DWARFDebugLine::LineTable;
using Sequence = llvm::DWARFDebugLine::Sequence;

// Things by the addresses that they cover. Two things cover the same addresses or none in common.
template <class T>
class AddressIndex {
 public:
  struct Entry {
    uint64_t first, end;
    T value;
  };

  void Add(uint64_t first, uint64_t end, T value) { entries_.push_back({first, end, value}); }
  void Sort() { std::ranges::stable_sort(entries_, {}, &Entry::first); }

  std::span<const Entry> entries() const { return entries_; }

  // In the order they were added.
  std::span<const Entry> At(uint64_t address) const {
    const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::first);
    if (after == entries_.begin() || address >= after[-1].end) return {};
    return {std::ranges::lower_bound(entries_, after[-1].first, {}, &Entry::first), after};
  }

 private:
  std::vector<Entry> entries_;
};

bool IsSplitPart(std::string_view symbol) {
  return std::ranges::any_of(std::array{".cold", ".part.", ".__part.", ".eh"},
                             [&](const char* mark) { return symbol.find(mark) != symbol.npos; });
}

// GCC writes "GNU C++17 12.2.0 -O2".
Compiler CompilerOf(llvm::StringRef producer) {
  Compiler compiler{.is_clang = producer.contains_insensitive("clang")};
  if (producer.consume_front("GNU "))
    producer.split(' ').second.consumeInteger(10, compiler.gcc_version);
  return compiler;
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
  Reader(const ElfFile& file, const Symbols& symbols, std::set<std::string>& problems)
      : file_(file), symbols_(symbols), problems_(problems) {
    const auto note = [this](llvm::Error error) { Note(std::move(error)); };
    context_ = llvm::DWARFContext::create(file.object(),
                                          llvm::DWARFContext::ProcessDebugRelocations::Process,
                                          nullptr, file.path() + ".dwp", note, llvm::consumeError);
    for (const auto& unit : context_->compile_units()) {
      for (const auto& range : RangesOf(unit->getUnitDIE())) {
        unit_index_.Add(range.LowPC, range.HighPC, unit.get());
      }
    }
    unit_index_.Sort();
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

  bool UnitsReferToEachOther() const {
    for (const auto& unit : context_->compile_units()) {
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
      context_->clearLineTableForUnit(unit);
      unreleased_bytes_ += unit->getLength();
      // A split unit's names lie in its own file, which would be closed.
      if (!content.is_split) unit->clear();
    }
    units_.clear();
    functions_.clear();
    declarations_.clear();
    last_ = {};
    if (unreleased_bytes_ < kBytesBetweenReleases) return;
    unreleased_bytes_ = 0;
    ReleasePages(file_.bytes());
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

  std::string FileOf(const DebugFunction& function) {
    const ElfAddress address = function.spans[0].first;
    for (const auto& entry : unit_index_.At(address.value)) {
      for (const auto& found : units_[entry.value].functions.At(address.value)) {
        // Split DWARF has its table of files with the skeleton.
        const LineTable* lines = units_[entry.value].lines;
        const auto kind = llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath;
        std::string path = found.value.getDeclFile(kind);
        if (lines && found.value.getDwarfUnit() != entry.value)
          lines->getFileNameByIndex(
              dwarf::toUnsigned(found.value.findRecursively(dwarf::DW_AT_decl_file), 0),
              entry.value->getCompilationDir(), kind, path);
        return path;
      }
    }
    return "";
  }

 private:
  struct Unit {
    AddressIndex<DWARFDie> functions;
    AddressIndex<const Sequence*> sequences;
    const LineTable* lines = nullptr;
    Compiler compiler;
    bool is_split = false;
  };

  void Note(llvm::Error error) {
    problems_.insert("its debug info is damaged: " + llvm::toString(std::move(error)));
    KeepFirstProblems(problems_);
  }

  static bool IsLive(uint64_t first, uint64_t end) { return first > 1 && first < end; }

  llvm::DWARFAddressRangesVector RangesOf(const DWARFDie& die) {
    if (!die) {
      problems_.insert("its debug info is damaged: a unit has no entries");
      return {};
    }
    auto ranges = die.getAddressRanges();
    if (!ranges) {
      Note(ranges.takeError());
      return {};
    }
    // Thumb code may have its mark in bit 0.
    for (auto& range : *ranges) range = {range.LowPC & ~1ULL, range.HighPC & ~1ULL};
    std::erase_if(*ranges, [](const auto& range) { return !IsLive(range.LowPC, range.HighPC); });
    return *ranges;
  }

  // The unit that has the entries: with split DWARF, one in another file.
  DWARFDie FullUnit(llvm::DWARFUnit& unit) {
    const char* dwo = dwarf::toString(
        unit.getUnitDIE().find({dwarf::DW_AT_dwo_name, dwarf::DW_AT_GNU_dwo_name}), nullptr);
    if (!dwo) return unit.getUnitDIE(false);
    llvm::SmallString<256> beside(llvm::sys::path::parent_path(file_.path()));
    llvm::sys::path::append(beside, llvm::sys::path::filename(dwo));
    const DWARFDie die = unit.getNonSkeletonUnitDIE(false, beside);
    if (die.getDwarfUnit() != &unit) return die;
    problems_.insert(
        fmt::format("{} is missing. Put it, or a .dwp file, beside {}", dwo, file_.path()));
    return {};
  }

  void ReadUnit(llvm::DWARFUnit& skeleton, Unit& unit) {
    const DWARFDie root = FullUnit(skeleton);
    if (!root) return;
    unit.is_split = root.getDwarfUnit() != &skeleton;
    unit.compiler = CompilerOf(dwarf::toStringRef(root.find(dwarf::DW_AT_producer)));

    // Profiles count lines from a function's declaration, which bare line tables leave out.
    bool has_declarations = false;
    for (const llvm::DWARFDebugInfoEntry& entry : root.getDwarfUnit()->dies()) {
      if (entry.getTag() != dwarf::DW_TAG_subprogram) continue;
      const DWARFDie die(root.getDwarfUnit(), &entry);
      for (const auto& range : RangesOf(die)) {
        unit.functions.Add(range.LowPC, range.HighPC, die);
        has_declarations = has_declarations || die.getDeclLine() != 0;
      }
    }
    if (!has_declarations) {
      unit.functions = {};
      const bool is_assembly =
          dwarf::toUnsigned(root.find(dwarf::DW_AT_language), 0) == dwarf::DW_LANG_Mips_Assembler;
      if (unit.compiler.is_clang && !is_assembly)
        problems_.insert(
            "some of it has line tables only. Add -fdebug-info-for-profiling, or use -g");
      return;
    }
    unit.functions.Sort();

    unit.lines = context_->getLineTableForUnit(&skeleton);
    if (!unit.lines) return;
    for (const Sequence& sequence : unit.lines->Sequences) {
      if (IsLive(sequence.LowPC, sequence.HighPC))
        unit.sequences.Add(sequence.LowPC & ~1ULL, sequence.HighPC, &sequence);
    }
    unit.sequences.Sort();
  }

  DebugFunction ReadFunction(const DWARFDie& die, const Unit& unit) {
    DebugFunction function{.scopes = {ScopeOf(die, 0)}, .compiler = unit.compiler};
    ScopeMap scopes = {{0, 0}};
    AddInlined(die, 0, function, scopes);
    auto ranges = RangesOf(die);
    for (const auto& range : ranges) {
      const FunctionSymbol* symbol = symbols_.AtOrBefore({range.LowPC});
      const bool is_part =
          symbol && symbol->address.value == range.LowPC && IsSplitPart(symbol->name);
      if (!function.entry && !is_part) function.entry = {range.LowPC};
    }
    std::ranges::sort(ranges, {}, &llvm::DWARFAddressRange::LowPC);
    for (const auto& range : ranges) AddSpans(range, unit, scopes, function);
    return function;
  }

  DebugFunction::Scope ScopeOf(const DWARFDie& die, uint32_t parent) {
    DebugFunction::Scope scope{.parent = parent};
    // Many inlined copies share one origin, whose name takes several lookups to reach.
    const DWARFDie origin = die.getAttributeValueAsReferencedDie(dwarf::DW_AT_abstract_origin);
    const DWARFDie& named =
        origin && die.getTag() == dwarf::DW_TAG_inlined_subroutine ? origin : die;
    const auto [known, is_new] = declarations_.try_emplace(named.getDebugInfoEntry());
    if (is_new) {
      const char* name = named.getName(llvm::DINameKind::LinkageName);
      known->second = {name ? name : "", named.getDeclLine()};
    }
    std::tie(scope.name, scope.declaration_line) = known->second;
    uint32_t unused = 0;
    die.getCallerFrame(unused, scope.call_line, unused, scope.call_discriminator);
    return scope;
  }

  void AddInlined(const DWARFDie& die, uint32_t scope, DebugFunction& function, ScopeMap& scopes) {
    for (const DWARFDie& child : die.children()) {
      if (child.getTag() == dwarf::DW_TAG_lexical_block) AddInlined(child, scope, function, scopes);
      if (child.getTag() != dwarf::DW_TAG_inlined_subroutine) continue;
      const uint32_t inlined = function.scopes.size();
      function.scopes.push_back(ScopeOf(child, scope));
      for (const auto& range : RangesOf(child)) Paint(scopes, range.LowPC, range.HighPC, inlined);
      AddInlined(child, inlined, function, scopes);
    }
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
                                rows.empty() ? 0 : rows[0].Discriminator});
      at = end;
    }
  }

  const ElfFile& file_;
  const Symbols& symbols_;
  std::set<std::string>& problems_;
  std::unique_ptr<llvm::DWARFContext> context_;
  AddressIndex<llvm::DWARFUnit*> unit_index_;
  std::map<llvm::DWARFUnit*, Unit> units_;
  std::map<const llvm::DWARFDebugInfoEntry*, DebugFunction> functions_;
  llvm::DenseMap<const llvm::DWARFDebugInfoEntry*, std::pair<std::string_view, uint32_t>>
      declarations_;
  AddressIndex<const DebugFunction*>::Entry last_{};  // The next address is mostly in it too.
  uint64_t unreleased_bytes_ = 0;
};

DebugInfo::DebugInfo(const ElfFile& file, const Symbols& symbols)
    : reader_(std::make_unique<Reader>(file, symbols, problems_)) {}

DebugInfo::~DebugInfo() = default;

std::vector<std::vector<DebugInfo::Interval>> DebugInfo::Units() const { return reader_->Units(); }

bool DebugInfo::UnitsReferToEachOther() const { return reader_->UnitsReferToEachOther(); }

void DebugInfo::Forget() { reader_->Forget(); }

std::string DebugInfo::FileOf(const DebugFunction& function) { return reader_->FileOf(function); }

const DebugFunction* DebugInfo::FunctionAt(ElfAddress address) {
  return reader_->FunctionAt(address);
}

}  // namespace etmprof

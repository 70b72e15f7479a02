#include "symbolize/counts/line_counter.h"

#include <llvm/IR/PseudoProbe.h>
#include <llvm/Support/Discriminator.h>

#include <algorithm>
#include <filesystem>

#include "io/printable.h"
#include "symbolize/counts/hoisting.h"
#include "symbolize/counts/statement_counts.h"
#include "symbolize/dwarf/discriminators.h"

namespace etmprof {

LineCounter::LineCounter(const Execution& execution, const SharedCode& shared,
                         const DebugFiles& files, const SymbolizeOptions& options,
                         SourceProfile blank)
    : execution_(&execution),
      shared_(&shared),
      options_(options),
      debug_info_(files, execution.symbols()),
      profile_(std::move(blank)) {}

void LineCounter::CountUnit(std::span<const DebugInfo::Interval> unit, Arrivals arrivals) {
  for (const DebugInfo::Interval& interval : unit) {
    if (!options_.by_probes) CountLines(interval);
    for (auto arrival = std::ranges::lower_bound(arrivals, std::pair(interval.first, uint64_t{0}));
         arrival != arrivals.end() && arrival->first < interval.end; ++arrival)
      CountEntry(arrival->first, arrival->second);
    NoteCalls(interval.first, interval.end);
  }
  std::vector<const DebugFunction*> functions;
  functions.reserve(entered_.size());
  for (const auto& entry : entered_) functions.push_back(entry.first);
  survey_.AddUnit(functions, *execution_);
  entered_.clear();
  promoted_.clear();
  debug_info_.Forget();
}

SourceProfile LineCounter::CountPart(const Execution& part) {
  const Execution* const whole = std::exchange(execution_, &part);
  if (!options_.by_probes && !part.runs().empty())
    CountLines({part.runs().front().first, part.runs().back().end});
  for (const Execution::Jump& jump : part.jumps()) {
    const auto entry = jump.to ? part.CalleeAt(*jump.to).address : std::nullopt;
    const DebugFunction* callee = entry ? debug_info_.FunctionAt(*entry) : nullptr;
    if (callee && callee->entry == entry) entries_[entry->value] = callee->scopes[0].name;
    if (jump.from && !(jump.to && shared_->Contains(*jump.to))) NoteCall(jump);
  }
  CompiledFunctions compiled;
  Finish(entries_, compiled);
  SourceProfile profile = profile_;
  JoinCopies(std::move(compiled), profile);
  entered_.clear();
  calls_.clear();
  execution_ = whole;
  return profile;
}

std::optional<LineCounter::InlinePath> LineCounter::PathTo(ElfAddress call) {
  const DebugFunction* function = debug_info_.FunctionAt(call);
  if (!function) return std::nullopt;
  const DebugFunction::Span& span = function->SpanAt(call);
  uint32_t scope = span.scope, line = span.line, discriminator = span.discriminator;
  for (InlinePath path;;) {
    if (options_.by_probes ? !IsProbe(discriminator) : line == 0) return std::nullopt;
    const DebugFunction::Scope& own = function->scopes[scope];
    path.emplace(path.begin(), Printable(own.name),
                 LocationOf(*function, scope, line, discriminator));
    if (scope == 0) return path;
    std::tie(scope, line, discriminator) =
        std::tie(own.parent, own.call_line, own.call_discriminator);
  }
}

void LineCounter::CountLines(const DebugInfo::Interval& interval) {
  const uint64_t smallest_instruction =
      execution_->binary().code->machine() == Machine::kArm ? 2 : 4;
  const DebugFunction* current = nullptr;
  ElfAddress current_end;  // Of its stretch.
  for (const Execution::Run& run : execution_->RunsIn(interval.first, interval.end)) {
    const ElfAddress end = std::min(run.end, interval.end);
    for (ElfAddress at = std::max(run.first, interval.first), next; at < end; at = next) {
      if (at >= current_end) {
        const DebugFunction* function = debug_info_.FunctionAt(at);
        next = at + smallest_instruction;
        if (!function) continue;
        if (std::exchange(current, function) != function && !shared_->Contains(at))
          Enter(*function);
        const DebugFunction::Span *span = &function->SpanAt(at), *last = &function->spans.back();
        while (span != last && span[1].first == span->end) ++span;
        current_end = std::max(span->end, at + 1);
      }
      next = std::min(end, current_end);
      covered_ += __uint128_t{run.count} * (next - at);
    }
  }
}

// Counts every line of a function that ran at all. A 0 tells the compiler that a line is cold.
LineCounter::Places& LineCounter::Enter(const DebugFunction& function) {
  const auto [entry, is_new] = entered_.try_emplace(&function, function.scopes.size());
  Places& places = entry->second;
  if (!is_new) return places;
  const DebugFunction::Scope& own = function.scopes[0];
  // Units may spell a header's folder differently.
  std::filesystem::path file = debug_info_.FileOf(function).path;
  const std::string extension = file.extension();
  file = extension.starts_with(".c") ? file.lexically_normal() : file.filename();
  places[0] = &compiled_[{!function.entry, Printable(own.name), Printable(file.string()),
                          own.declaration_line}];
  if (options_.by_probes) return places;
  if (function.entry && execution_->symbols().At(*function.entry).size() > 1)
    aliased_.emplace_back(*function.entry, own.name);
  LineCounts lines = CountSpans(function, places);
  if (options_.for_gcc) {
    UseStatements(function, places, lines);
    const auto promoted = promoted_.try_emplace(&function, function, *execution_).first;
    for (const uint32_t scope : promoted->second.InlinedTargets())
      PlaceOf(function, places, scope).is_promoted = true;
  }
  for (const auto& [line, count] : lines) AddTo(line->count, count);
  return places;
}

// A line counts as its busiest instruction, but the copies that GCC numbers add up.
LineCounter::LineCounts LineCounter::CountSpans(const DebugFunction& function, Places& places) {
  const auto ceilings = CeilingsOfHoisted(function, *execution_);
  std::vector<uint64_t> totals(places.size()), copy_of_scope(places.size());
  for (size_t scope = 1; scope < places.size(); ++scope)
    copy_of_scope[scope] =
        copy_of_scope[function.scopes[scope].parent] * 2053 + function.scopes[scope].call_copy;
  // Only GCC numbers copies.
  absl::flat_hash_map<std::tuple<FunctionProfile::Line*, uint64_t, uint32_t>, uint64_t> copies;
  LineCounts lines(function.spans.size());
  for (const auto spans : function.Stretches()) {
    auto runs = execution_->RunsIn(spans.front().first, spans.back().end);
    for (const DebugFunction::Span& span : spans) {
      uint64_t most = 0;
      for (const Execution::Run& run : Execution::RunsIn(span.first, span.end, runs)) {
        if (!shared_->Contains(run.first)) most = std::max(most, run.count);
        const uint64_t bytes = std::min(run.end, span.end) - std::max(run.first, span.first);
        AddTo(totals[span.scope], Times(run.count, bytes));
      }
      if (const auto ceiling = ceilings.find(span.first); ceiling != ceilings.end())
        most = std::min(most, ceiling->second);
      FunctionProfile::Line& line = LineOf(function, places, span);
      uint64_t& count = function.compiler.is_gcc()
                            ? copies[{&line, copy_of_scope[span.scope], span.copy}]
                            : lines[&line];
      count = std::max(
          count, Times(most, span.multiplicity * DuplicationFactor(function, span.discriminator)));
    }
  }
  for (size_t scope = places.size(); scope-- > 0;) {
    if (places[scope]) AddTo(places[scope]->total, totals[scope]);
    if (scope) AddTo(totals[function.scopes[scope].parent], totals[scope]);
  }
  for (const auto& [copy, count] : copies) AddTo(lines[std::get<0>(copy)], count);
  return lines;
}

// Where a line has markers, they replace its instructions' counts. A call that was copied before it
// was inlined has several scopes, which add up.
void LineCounter::UseStatements(const DebugFunction& function, Places& places, LineCounts& lines) {
  LineCounts statements;
  for (const auto& [scope, line, discriminator, count] : CountStatements(function, *execution_)) {
    const Location location = LocationOf(function, scope, line, discriminator);
    AddTo(statements[&PlaceOf(function, places, scope).lines[location]], count);
  }
  for (const auto& [line, count] : statements) lines[line] = count;
}

void LineCounter::CountEntry(ElfAddress target, uint64_t count) {
  const DebugFunction* function = debug_info_.FunctionAt(target);
  if (!function || function->entry != target || shared_->Contains(target)) return;
  entries_[target.value] = function->scopes[0].name;
  if (!options_.by_probes) AddTo(Enter(*function)[0]->head, count);
}

void LineCounter::NoteCalls(ElfAddress first, ElfAddress end) {
  for (const Execution::Jump& jump : execution_->JumpsFrom(first, end)) {
    if (!shared_->Contains(*jump.from) && !(jump.to && shared_->Contains(*jump.to))) NoteCall(jump);
  }
  for (const auto& [jump, is_indirect] : shared_->CallsFrom(first, end)) {
    if (!shared_->Contains(*jump.from)) NoteCall(jump, is_indirect);
  }
}

void LineCounter::NoteCall(const Execution::Jump& jump, bool is_shared_indirect_call) {
  const DebugFunction* caller = debug_info_.FunctionAt(*jump.from);
  if (!caller) return;
  const bool stays = jump.to && jump.to != caller->entry &&
                     *jump.to >= caller->spans.front().first &&
                     *jump.to < caller->SpanAt(*jump.to).end;
  // A branch stack's oldest branch has no range, and a mere return must not make its function cold.
  const auto may_call = [&] {
    const Stubs& stubs = execution_->stubs();
    return jump.to ? !execution_->symbols().At(*jump.to).empty() || stubs.Contains(*jump.to)
                   : !stubs.ImportCalledAt(*jump.from).empty();
  };
  if (stays || (!options_.by_probes && !entered_.contains(caller) && !may_call())) return;
  const DebugFunction::Span& span = caller->SpanAt(*jump.from);
  if (options_.by_probes && !IsProbe(span.discriminator)) return;
  if (options_.for_gcc && !is_shared_indirect_call &&
      execution_->InstructionAt(*jump.from).kind != Instruction::Kind::kIndirect) {
    const auto promoted = promoted_.find(caller);
    if (promoted == promoted_.end() || !promoted->second.SharesPlaceWithIndirectCall(span)) return;
  }
  calls_.emplace_back(&LineOf(*caller, Enter(*caller), span), &jump);
}

// Empty if the jump is no call.
std::string_view LineCounter::CalleeOf(const Execution::Jump& jump, const Entries& entries) const {
  const Stubs& stubs = execution_->stubs();
  if (!jump.to) return stubs.ImportCalledAt(*jump.from);
  const auto entered_at = [&](ElfAddress address) {
    const auto found = entries.find(address.value);
    return found == entries.end() ? std::string_view() : found->second;
  };
  std::string_view callee = entered_at(*jump.to);
  if (!callee.empty() || !stubs.Contains(*jump.to)) return callee;
  const auto [address, import] = execution_->CalleeAt(*jump.to);
  callee = address ? entered_at(*address) : import;
  return callee.empty() ? stubs.ImportAt(*jump.to) : callee;
}

void LineCounter::Finish(const Entries& entries, CompiledFunctions& all) {
  for (const auto& [line, jump] : calls_) {
    if (const std::string_view callee = CalleeOf(*jump, entries); !callee.empty())
      AddTo(line->call_targets[Printable(callee)], jump->count);
  }
  all.merge(compiled_);  // Leaves behind those that both have.
  for (const auto& [function, counts] : compiled_) all[function].Add(counts);
  compiled_.clear();
}

FunctionProfile::Line& LineCounter::LineOf(const DebugFunction& function, Places& places,
                                           const DebugFunction::Span& span) {
  return PlaceOf(function, places, span.scope)
      .lines[LocationOf(function, span.scope, span.line, span.discriminator)];
}

FunctionProfile& LineCounter::PlaceOf(const DebugFunction& function, Places& places,
                                      uint32_t index) {
  if (places[index]) return *places[index];
  const DebugFunction::Scope& scope = function.scopes[index];
  if (scope.is_part) return PlaceOf(function, places, scope.parent);
  const Location site =
      LocationOf(function, scope.parent, scope.call_line, scope.call_discriminator);
  return *(places[index] =
               &PlaceOf(function, places, scope.parent).inlined[{site, Printable(scope.name)}]);
}

// clang emits no probes for AArch64's calls, but leaves their numbers in the discriminators.
bool LineCounter::IsProbe(uint32_t discriminator) {
  return (discriminator & 7) == 7 && discriminator > 7;
}

// clang packs a base discriminator and a duplication factor into one number, unless it uses
// flow-sensitive discriminators. GCC's are plain numbers.
bool LineCounter::IsPacked(const DebugFunction& function) const {
  return function.compiler.is_llvm() && !profile_.has_flow_sensitive_discriminators;
}

Location LineCounter::LocationOf(const DebugFunction& function, uint32_t scope, uint32_t line,
                                 uint32_t discriminator) const {
  if (options_.by_probes)
    return {llvm::PseudoProbeDwarfDiscriminator::extractProbeIndex(discriminator), 0};
  return {(line - function.scopes[scope].declaration_line) & 0xffff,
          IsPacked(function) ? getUnsignedFromPrefixEncoding(discriminator) : discriminator};
}

uint32_t LineCounter::DuplicationFactor(const DebugFunction& function,
                                        uint32_t discriminator) const {
  return IsPacked(function) ? DuplicationFactorIn(discriminator) : 1;
}

}  // namespace etmprof

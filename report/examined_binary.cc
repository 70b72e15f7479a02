#include "report/examined_binary.h"

#include <algorithm>

#include "io/error.h"
#include "symbolize/code/missing_binary.h"

namespace etmprof {

std::vector<std::unique_ptr<ExaminedBinary>> ExaminedBinary::AllIn(const BranchList& list,
                                                                   BinaryFinder& finder) {
  std::vector<std::unique_ptr<ExaminedBinary>> binaries;
  for (const Section& section : list.sections()) {
    if (section.HasTrace()) binaries.push_back(std::make_unique<ExaminedBinary>(section, finder));
  }
  std::ranges::stable_sort(binaries, std::greater(), &ExaminedBinary::instructions);
  return binaries;
}

ExaminedBinary::ExaminedBinary(const Section& section, BinaryFinder& finder)
    : section(section), instructions(section.instructions), finder_(finder) {
  const SectionLabel& label = section.label;
  if (label.kind == AddressKind::kRaw) {
    problem = "is a memory image, which has no symbols";
    return;
  }
  const Binary& binary = finder.Find(label.name(), BinaryFinder::Need::kDebugInfo);
  if (!binary.code || label.kind != AddressKind::kFileOffset) {
    problem = ExplainMissing(label, finder);
    return;
  }
  graph.emplace(execution.emplace(section, binary));
  instructions = InstructionsIn({0}, {UINT64_MAX});
  stubs_ = CallGraph::StubsOf(*execution);
  if (binary.code->machine() == Machine::kOther) {
    problem = "is not Arm code, so its bytes are counted as instructions";
  } else if (!execution->symbols().is_complete()) {
    problem = "is stripped, so only the functions that it exports have names";
  }
}

uint64_t ExaminedBinary::InstructionsIn(ElfAddress first, ElfAddress end) const {
  const bool is_mixed = execution->binary().code->machine() == Machine::kArm;
  uint64_t sum = 0;
  for (const Execution::Run& run : execution->RunsIn(first, end)) {
    ElfAddress at = std::max(run.first, first);
    const ElfAddress stop = std::min(run.end, end);
    uint64_t length = is_mixed ? 0 : (stop - at) / execution->InstructionSize(at);
    for (; is_mixed && at < stop; at = at + execution->InstructionSize(at)) ++length;
    AddTo(sum, Times(length, run.count));
  }
  return sum;
}

void ExaminedBinary::ForEachFunction(
    const std::function<void(const CallGraph::Function*, uint64_t)>& take) const {
  std::vector<const CallGraph::Function*> functions;
  const auto add = [&](const CallGraph::Function& function) { functions.push_back(&function); };
  if (graph) std::ranges::for_each(graph->functions, add);
  std::ranges::for_each(stubs_, add);
  std::ranges::stable_sort(functions, {}, [](const auto* f) { return f->symbol->address; });

  std::vector<uint64_t> own(functions.size());
  std::vector<size_t> open;
  for (size_t i = 0; i < functions.size(); ++i) {
    open.push_back(i);
    const ElfAddress next =
        i + 1 < functions.size() ? functions[i + 1]->symbol->address : ElfAddress{UINT64_MAX};
    for (ElfAddress at = functions[i]->symbol->address; !open.empty(); open.pop_back()) {
      const ElfAddress end = std::clamp(functions[open.back()]->symbol->end(), at, next);
      if (at < end) AddTo(own[open.back()], InstructionsIn(at, end));
      if (end == next) break;
      at = end;
    }
  }
  uint64_t rest = instructions;
  for (size_t i = 0; i < functions.size(); ++i) {
    rest -= std::min(rest, own[i]);
    take(functions[i], own[i]);
  }
  if (rest) take(nullptr, rest);
}

std::string ExaminedBinary::FileName() const {
  const std::string& path = section.label.path;
  return path.substr(path.rfind('/') + 1);
}

DebugInfo* ExaminedBinary::debug_info() {
  if (!execution || !execution->binary().debug) return nullptr;
  if (!std::exchange(has_tried_debug_info_, true)) {
    try {
      debug_info_.emplace(DebugFiles::Of(execution->binary(), finder_), execution->symbols());
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  return debug_info_ ? &*debug_info_ : nullptr;
}

const DebugFunction* ExaminedBinary::DebugFunctionOf(const FunctionSymbol& symbol) {
  return debug_info() ? debug_info_->FunctionAt(symbol.address) : nullptr;
}

const LineCounts& ExaminedBinary::LineCountsOf(const DebugFunction& function) {
  if (!line_table_) line_table_.emplace(*execution);
  const auto [entry, is_new] = line_counts_.try_emplace(&function);
  if (is_new) entry->second = line_table_->Of(function);
  return entry->second;
}

std::span<const FunctionSymbol> ExaminedBinary::AliasesOf(const FunctionSymbol& symbol) const {
  return execution->symbols().At(symbol.address);
}

}  // namespace etmprof

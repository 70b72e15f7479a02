#include "report/examined_binary.h"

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
  uint64_t rest = instructions;
  const auto count = [&](const CallGraph::Function& function) {
    const uint64_t own = InstructionsIn(function.symbol->address, function.symbol->end());
    rest -= std::min(rest, own);
    take(&function, own);
  };
  if (graph) std::ranges::for_each(graph->functions, count);
  std::ranges::for_each(stubs_, count);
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

}  // namespace etmprof

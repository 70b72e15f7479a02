#include "branchlist/branch_stack.h"

namespace etmprof {
namespace {

void CountRun(const Place& first, const Place& last, uint64_t count, uint64_t instruction_size) {
  if (!first.section) return;
  Section& section = *first.section;
  if (last.section != first.section || last.address < first.address) {
    section.losses.Add(Loss::kBrokenRun, count);
    return;
  }
  section.origin |= Origin::kBranchStacks;
  section.ranges.Add({first.address, last.address}, count);
  if (instruction_size) {
    AddTo(section.instructions,
          Times((last.address - first.address) / instruction_size + 1, count));
  }
}

}  // namespace

void CountBranch(const Place& from, const Place& to, uint64_t count) {
  const bool enters = to.section && to.section != from.section;
  if (from.section) {
    from.section->branches.Add({from.address, enters ? Branch::kOutside : to.address}, count);
  }
  if (enters) to.section->branches.Add({Branch::kOutside, to.address}, count);
}

void CountSampledBranch(const Place& from, const Place& to, SampledBranch sample, uint64_t count) {
  const bool enters = to.section && to.section != from.section;
  if (from.section) {
    sample.from = from.address;
    sample.to = enters ? Branch::kOutside : to.address;
    from.section->sampled.Add(sample, count);
  }
  if (enters) to.section->sampled.Add({Branch::kOutside, to.address}, count);
}

void CountBranchStack(std::span<const StackedBranch> stack, uint64_t count,
                      uint64_t instruction_size) {
  if (count == 0) return;
  for (size_t i = 0; i < stack.size(); ++i) {
    const auto& [from, to] = stack[i];
    if (from.address != Branch::kUnknown) CountBranch(from, to, count);
    if (i > 0) CountRun(to, stack[i - 1].from, count, instruction_size);
  }
}

}  // namespace etmprof

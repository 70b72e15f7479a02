#include "branchlist/branch_stack.h"

namespace etmprof {
namespace {

using End = StackedBranch::End;

// Where `end` is, for the section at the branch's other end.
uint64_t SeenFrom(const Section* section, const End& end) {
  return end.section && end.section != section ? Branch::kOutside : end.address;
}

void CountRun(const End& first, const End& last, uint64_t count, uint64_t instruction_size) {
  if (!first.section) return;
  Section& section = *first.section;
  if (last.section != first.section || last.address < first.address) {
    section.losses.Add(Loss::kBrokenRun, count);
    return;
  }
  section.ranges.Add({first.address, last.address}, count);
  if (instruction_size) {
    AddTo(section.instructions,
          Times((last.address - first.address) / instruction_size + 1, count));
  }
}

}  // namespace

void CountBranchStack(std::span<const StackedBranch> stack, uint64_t count,
                      uint64_t instruction_size) {
  if (count == 0) return;
  for (size_t i = 0; i < stack.size(); ++i) {
    const auto& [from, to] = stack[i];
    if (from.section) from.section->branches.Add({from.address, SeenFrom(from.section, to)}, count);
    if (to.section && to.section != from.section && from.address != Branch::kUnknown) {
      to.section->branches.Add({Branch::kOutside, to.address}, count);
    }
    if (i > 0) CountRun(to, stack[i - 1].from, count, instruction_size);
  }
}

}  // namespace etmprof

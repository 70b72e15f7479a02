#include "symbolize/source_profile.h"

#include "branchlist/count.h"

namespace etmprof {

uint64_t FunctionProfile::Line::Calls() const {
  uint64_t calls = 0;
  for (const auto& target : call_targets) AddTo(calls, target.second);
  return calls;
}

void FunctionProfile::Add(const FunctionProfile& other) {
  if (checksum != other.checksum) {
    if (std::tie(total, checksum) < std::tie(other.total, other.checksum)) *this = other;
    return;
  }
  AddTo(total, other.total);
  AddTo(head, other.head);
  for (const auto& [location, line] : other.lines) {
    Line& sum = lines[location];
    AddTo(sum.count, line.count);
    for (const auto& [callee, count] : line.call_targets) AddTo(sum.call_targets[callee], count);
  }
  for (const auto& [site, callee] : other.inlined) inlined[site].Add(callee);
}

uint64_t FunctionProfile::LargestCount() const {
  uint64_t largest = head;
  for (const auto& [location, line] : lines)
    largest = std::max({largest, line.count, line.Calls()});
  for (const auto& entry : inlined) largest = std::max(largest, entry.second.LargestCount());
  return largest;
}

void FunctionProfile::Divide(uint64_t divisor) {
  const auto divide = [divisor](uint64_t& count) {
    const bool rounds_up = count % divisor >= divisor - divisor / 2;
    if (count) count = std::max<uint64_t>(1, count / divisor + rounds_up);
  };
  divide(total);
  divide(head);
  for (auto& [location, line] : lines) {
    divide(line.count);
    for (auto& target : line.call_targets) divide(target.second);
  }
  for (auto& entry : inlined) entry.second.Divide(divisor);
}

void FunctionProfile::RaiseLinesToCalls() {
  for (auto& [location, line] : lines) line.count = std::max(line.count, line.Calls());
}

void SourceProfile::Add(SourceProfile other) {
  functions.merge(other.functions);  // Leaves behind those that both have.
  for (const auto& [name, function] : other.functions) functions[name].Add(function);
  is_pre_inlined |= other.is_pre_inlined;
  compiled_functions.merge(other.compiled_functions);
  for (const auto& [compiler, code] : other.code_by_compiler) code_by_compiler[compiler] += code;
  has_flow_sensitive_discriminators |= other.has_flow_sensitive_discriminators;
}

}  // namespace etmprof

#include "tests/tracegen/stack_truth.h"

#include <fmt/core.h>

namespace tracegen {

void StackTruth::Ran(const Block& block, uint64_t end) {
  if (end == block.start) return;
  const auto [row, is_new] = counts_.try_emplace({{block.caller, block.binary, block.start}, end});
  if (is_new) in_order_.emplace_back(row);
  ++row->second;
}

std::string StackTruth::Text() const {
  std::string text = "etm-stacks 1\n";
  std::map<const Frame*, size_t> numbers = {{nullptr, 0}};
  const std::function<size_t(const Frame*)> number_of = [&](const Frame* frame) {
    if (const auto known = numbers.find(frame); known != numbers.end()) return known->second;
    const size_t caller = number_of(frame->caller), number = numbers.size();
    text += fmt::format("frame {} {} {} {:x}\n", number, caller, frame->binary->recorded_path,
                        frame->address);
    return numbers[frame] = number;
  };
  for (const auto& row : in_order_) {
    const auto& [first, end] = row->first;
    const size_t caller = number_of(first.caller);
    text += fmt::format("range {} {} {:x} {:x} {}\n", caller, first.binary->recorded_path,
                        first.address, end - 4, row->second);
  }
  return text;
}

}  // namespace tracegen

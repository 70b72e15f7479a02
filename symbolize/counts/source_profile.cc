#include "symbolize/counts/source_profile.h"

#include <utility>

#include "branchlist/count.h"

namespace etmprof {
namespace {

using Functions = std::map<std::string, FunctionProfile>;
using NewNames = std::map<std::string, std::string>;

void AddWeights(const std::string& name, const FunctionProfile& function,
                std::map<std::string, double>& weights) {
  uint64_t own = function.total;
  for (const auto& [site, callee] : function.inlined) {
    own -= std::min(own, callee.total);
    if (!callee.is_copy) AddWeights(site.second, callee, weights);
  }
  weights[name] += static_cast<double>(own);
}

const std::string& NewName(const std::string& name, const NewNames& new_names) {
  const auto found = new_names.find(name);
  return found == new_names.end() ? name : found->second;
}

void RenameCallees(FunctionProfile& function, const NewNames& new_names) {
  for (auto& [location, line] : function.lines) {
    for (const auto& [callee, count] : std::exchange(line.call_targets, {}))
      AddTo(line.call_targets[NewName(callee, new_names)], count);
  }
  for (auto& [site, callee] : std::exchange(function.inlined, {})) {
    RenameCallees(callee, new_names);
    function.inlined[{site.first, NewName(site.second, new_names)}].Add(callee);
  }
}

// Moves to `outlined` the copies that stay and whose caller does not.
void EraseCallees(FunctionProfile& function, bool is_kept,
                  const std::function<bool(const std::string&)>& is_erased, Functions& outlined) {
  for (auto& [site, callee] : std::exchange(function.inlined, {})) {
    const bool keeps_callee = !is_erased(site.second);
    function.total -= std::min(function.total, callee.total);
    if (callee.is_copy && !(is_kept && keeps_callee)) continue;
    EraseCallees(callee, keeps_callee, is_erased, outlined);
    if (!keeps_callee) continue;
    if (is_kept) {
      AddTo(function.total, callee.total);
      function.inlined.emplace(site, std::move(callee));
    } else {
      if (!callee.lines.empty()) callee.head = callee.lines.begin()->second.count;
      outlined[site.second].Add(callee);
    }
  }
}

}  // namespace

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
  if (file.empty()) file = other.file;
  is_copy |= other.is_copy;
  is_promoted |= other.is_promoted;
  AddTo(total, other.total);
  AddTo(head, other.head);
  for (const auto& [location, line] : other.lines) {
    Line& sum = lines[location];
    AddTo(sum.count, line.count);
    for (const auto& [callee, count] : line.call_targets) AddTo(sum.call_targets[callee], count);
  }
  for (const auto& [site, callee] : other.inlined) inlined[site].Add(callee);
}

void FunctionProfile::Join(const FunctionProfile& other) {
  AddTo(total, other.total);
  AddTo(head, other.head);
  is_promoted |= other.is_promoted;
  for (const auto& [location, line] : other.lines) {
    Line& joined = lines[location];
    joined.count = std::max(joined.count, line.count);
    for (const auto& [callee, count] : line.call_targets) AddTo(joined.call_targets[callee], count);
  }
  for (const auto& [site, callee] : other.inlined) inlined[site].Join(callee);
}

void FunctionProfile::Overlay(FunctionProfile other) {
  if (std::tie(total, head) < std::tie(other.total, other.head) ||
      (lines.empty() && inlined.empty()))
    std::swap(*this, other);
  if (checksum != other.checksum) return;
  AddTo(total, other.total);
  lines.merge(other.lines);
  inlined.merge(other.inlined);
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
  namesakes.merge(other.namesakes);
  is_pre_inlined |= other.is_pre_inlined;
  never_run.merge(other.never_run);
  for (const auto& [compiler, code] : other.code_by_compiler) code_by_compiler[compiler] += code;
  has_flow_sensitive_discriminators |= other.has_flow_sensitive_discriminators;
}

double SourceProfile::Total() const {
  double total = 0;
  for (const auto& entry : functions) total += static_cast<double>(entry.second.total);
  return total;
}

std::map<std::string, double> SourceProfile::Weights() const {
  std::map<std::string, double> weights;
  for (const auto& [name, function] : functions) AddWeights(name, function, weights);
  return weights;
}

void SourceProfile::Rename(const NewNames& new_names) {
  if (new_names.empty()) return;
  for (auto& [name, function] : std::exchange(functions, {})) {
    RenameCallees(function, new_names);
    functions[NewName(name, new_names)].Add(function);
  }
  for (const std::string& name : std::exchange(never_run, {}))
    never_run.insert(NewName(name, new_names));
}

void SourceProfile::ShareRecords(
    const std::function<std::string_view(std::string_view)>& record_of) {
  for (auto entry = functions.begin(); entry != functions.end();) {
    const std::string record(record_of(entry->first));
    if (record == entry->first) {
      ++entry;
    } else {
      namesakes.emplace(record, std::move(entry->second));
      entry = functions.erase(entry);
    }
  }
  for (auto& [name, function] : std::exchange(namesakes, {}))
    functions[std::string(record_of(name))].Overlay(std::move(function));
}

void SourceProfile::Erase(const std::function<bool(const std::string&)>& is_erased) {
  SourceProfile outlined;
  for (auto& [name, function] : functions)
    EraseCallees(function, !is_erased(name), is_erased, outlined.functions);
  std::erase_if(functions, [&](const auto& entry) { return is_erased(entry.first); });
  std::erase_if(namesakes, [&](const auto& entry) { return is_erased(entry.first); });
  std::erase_if(never_run, is_erased);
  Add(std::move(outlined));
}

}  // namespace etmprof

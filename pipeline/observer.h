#pragma once

#include <functional>
#include <string>

#include "branchlist/branch_list.h"
#include "branchlist/input_counts.h"

namespace etmprof {

// How the pipeline says what it is doing. Each may be called from several threads at once.
struct Observer {
  // The result lacks something, or may not be what was meant.
  std::function<void(const std::string&)> on_warning = [](const auto&) {};
  std::function<void(const std::string&)> on_note = [](const auto&) {};
  std::function<void(size_t done, size_t all)> on_inputs_opened = [](size_t, size_t) {};
  std::function<void(size_t bytes)> on_decoded = [](size_t) {};
  // Before the sum is checked, so that its losses can explain a failure.
  std::function<void(const BranchList&, const InputCounts&)> on_sum = [](const auto&, const auto&) {
  };
};

}  // namespace etmprof

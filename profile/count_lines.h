// The lines that AutoFDO's text and llvm-profgen's input have in common.
#pragma once

#include <fmt/compile.h>

#include <array>
#include <string>

#include "branchlist/branch_list.h"

namespace etmprof {

// Appends how many rows there are, and then "FIRST-LAST:COUNT" or "FROM->TO:COUNT" for each.
template <class Rows>
void AppendCountLines(const Rows& rows, std::string& text) {
  text += fmt::format("{}\n", rows.size());
  for (const auto& [key, count] : rows) {
    const auto [left, right] = key;
    constexpr const char* kJoint = std::is_same_v<decltype(key), const Range> ? "-" : "->";
    std::array<char, 64> line;
    text.append(line.data(), fmt::format_to(line.data(), FMT_COMPILE("{:x}{}{:x}:{}\n"), left,
                                            kJoint, right, count));
  }
}

}  // namespace etmprof

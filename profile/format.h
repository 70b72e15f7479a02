// The profile formats. A new one is one file that defines a Write function, and one row in
// format.cc.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "binary/finder.h"
#include "branchlist/branch_list.h"
#include "profile/source_profile.h"

namespace etmprof {

// One binary, with as much as its format needs.
struct Subject {
  const Section* section;
  const Binary* binary;  // Null if the format needs only addresses.
  SourceProfile source;  // Empty unless the format needs debug info.
};

struct ProfileFile {
  std::string content;
  std::vector<std::string> notes;  // For the user.
};

struct Format {
  enum class Needs { kAddresses, kDebugInfo };

  std::string_view name;
  std::string_view extension;
  Needs needs;
  ProfileFile (*write)(std::span<Subject> subjects);
  std::string_view usage;         // How to use a file, whose name replaces the braces.
  std::string_view kernel_usage;  // The same for kernel code, where that differs.
};

// The first is the default.
std::span<const Format> Formats();

ProfileFile WriteLlvmBinary(std::span<Subject> subjects);
ProfileFile WriteLlvmText(std::span<Subject> subjects);
ProfileFile WriteAutoFdo(std::span<Subject> subjects);

}  // namespace etmprof

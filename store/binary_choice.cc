#include "store/binary_choice.h"

#include <re2/re2.h>

#include <algorithm>

#include "binary/kernel/module_name.h"
#include "io/build_id.h"
#include "io/error.h"

namespace etmprof {

BinaryChoice::BinaryChoice(std::string regex, std::vector<std::string> build_ids)
    : regex_(std::move(regex)),
      build_ids_(std::move(build_ids)),
      compiled_(std::make_shared<RE2>(regex_, RE2::Quiet)) {
  if (!compiled_->ok())
    throw Error("'{}' is not a regular expression: {}", regex_, compiled_->error());
  std::ranges::sort(build_ids_);
}

// The kernel and its modules also answer to the names of their files, whatever was recorded.
bool BinaryChoice::HasPath(const SectionLabel& label) const {
  if (regex_.empty() || RE2::PartialMatch(label.path, *compiled_)) return true;
  if (label.role == Role::kKernel) return RE2::FullMatch(kKernelFile, *compiled_);
  return label.role == Role::kModule &&
         RE2::PartialMatch(ModuleName(label.path) + ".ko", *compiled_);
}

bool BinaryChoice::Has(const SectionLabel& label) const {
  // Stored ids are cut to 20 bytes, and lose their padding.
  const auto starts_id = [&](const std::string& digits) {
    return !label.build_id.empty() &&
           PaddedBuildId(label.build_id).starts_with(digits.substr(0, 40));
  };
  return HasPath(label) && (build_ids_.empty() || std::ranges::any_of(build_ids_, starts_id));
}

}  // namespace etmprof

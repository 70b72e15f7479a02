#include "pipeline/binary_filter.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "binary/kernel/module_name.h"
#include "io/build_id.h"
#include "io/error.h"

namespace etmprof {

BinaryFilter::BinaryFilter(const Request& request, BinaryFinder& finder)
    : request_(request),
      finder_(finder),
      regex_(std::make_shared<RE2>(request.binary_regex, RE2::Quiet)) {
  if (!regex_->ok())
    throw Error("'{}' is not a regular expression: {}", request.binary_regex, regex_->error());
}

// The kernel and its modules also answer to the names of their files, whatever was recorded.
bool BinaryFilter::HasPath(const SectionLabel& label) const {
  if (request_.binary_regex.empty() || RE2::PartialMatch(label.path, *regex_)) return true;
  if (label.role == Role::kKernel) return RE2::FullMatch(kKernelFile, *regex_);
  return label.role == Role::kModule && RE2::PartialMatch(ModuleName(label.path) + ".ko", *regex_);
}

bool BinaryFilter::HasBuildId(const SectionLabel& label) const {
  return request_.build_ids.empty() ||
         std::ranges::any_of(request_.build_ids, [&](const std::string& id) {
           // Stored ids are cut to 20 bytes, and lose their padding.
           return !label.build_id.empty() &&
                  PaddedBuildId(label.build_id).starts_with(id.substr(0, 40));
         });
}

bool BinaryFilter::Wants(const SectionLabel& label) {
  if (HasPath(label) && HasBuildId(label)) return true;
  const std::scoped_lock lock(mutex_);
  refused_.insert(request_.build_ids.empty() ? label.path : Describe(label));
  return false;
}

bool BinaryFilter::MayWant(const SectionLabel& label) {
  if (IsWholeApk(label) && finder_.FindApk(label.path).apk) return true;
  return (label.build_id.empty() && HasPath(label)) || Wants(label);
}

std::string BinaryFilter::WhyNothingIsLeft() const {
  if (refused_.empty()) return "";
  return fmt::format(
      "{} matches no binary that ran. Choose from: {}",
      request_.build_ids.empty() ? "--binary '" + request_.binary_regex + "'" : "--build-id",
      fmt::join(refused_, ", "));
}

}  // namespace etmprof

#include "pipeline/binary_filter.h"

#include <fmt/format.h>

namespace etmprof {

bool BinaryFilter::Wants(const SectionLabel& label) {
  if (choice_.Has(label)) return true;
  constexpr size_t kMostNamed = 100;
  const std::scoped_lock lock(mutex_);
  refused_.insert(choice_.build_ids().empty() ? label.path : Describe(label));
  if (refused_.size() > kMostNamed) refused_.erase(std::prev(refused_.end()));
  return false;
}

bool BinaryFilter::MayWant(const SectionLabel& label) {
  if (IsWholeApk(label) && finder_.FindApk(label.path).apk) return true;
  return (label.build_id.empty() && choice_.HasPath(label)) || Wants(label);
}

std::string BinaryFilter::WhyNothingIsLeft() const {
  if (refused_.empty()) return "";
  return fmt::format(
      "{} matches no binary that ran. Choose from: {}",
      choice_.build_ids().empty() ? "--binary '" + choice_.regex() + "'" : "--build-id",
      fmt::join(refused_, ", "));
}

}  // namespace etmprof

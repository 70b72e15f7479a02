#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "branchlist/branch_list.h"
#include "pipeline/request.h"

namespace re2 {
class RE2;
}

namespace etmprof {

// Chooses binaries by --binary and --build-id. Safe to use from several threads.
class BinaryFilter {
 public:
  BinaryFilter(const Request& request, BinaryFinder& finder);

  // For a section that has been identified.
  bool Wants(const SectionLabel& label);
  // For one that has not: false only if Wants() would refuse whatever it turns out to be.
  bool MayWant(const SectionLabel& label);

  // Says that nothing matched, and what could have. Empty if nothing was refused.
  std::string WhyNothingIsLeft() const;

 private:
  bool HasPath(const SectionLabel& label) const;
  bool HasBuildId(const SectionLabel& label) const;

  const Request& request_;
  BinaryFinder& finder_;
  const std::shared_ptr<const re2::RE2> regex_;
  std::mutex mutex_;
  std::set<std::string> refused_;
};

}  // namespace etmprof

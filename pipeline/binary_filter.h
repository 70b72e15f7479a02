#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "branchlist/branch_list.h"
#include "pipeline/request.h"
#include "store/binary_choice.h"

namespace etmprof {

// Chooses binaries by --binary and --build-id. Safe to use from several threads.
class BinaryFilter {
 public:
  BinaryFilter(const Request& request, BinaryFinder& finder)
      : finder_(finder), choice_(request.binary_regex, request.build_ids) {}

  const BinaryChoice& choice() const { return choice_; }

  // For a section that has been identified.
  bool Wants(const SectionLabel& label);
  // For one that has not: false only if Wants() would refuse whatever it turns out to be.
  bool MayWant(const SectionLabel& label);

  // Says that nothing matched, and what could have. Empty if nothing was refused.
  std::string WhyNothingIsLeft() const;

 private:
  BinaryFinder& finder_;
  const BinaryChoice choice_;
  std::mutex mutex_;
  std::set<std::string> refused_;
};

}  // namespace etmprof

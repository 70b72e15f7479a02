#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "branchlist/branch_list.h"

namespace re2 {
class RE2;
}

namespace etmprof {

// What --binary and --build-id choose.
class BinaryChoice {
 public:
  // Throws if `regex` is none.
  BinaryChoice(std::string regex, std::vector<std::string> build_ids);

  const std::string& regex() const { return regex_; }
  const std::vector<std::string>& build_ids() const { return build_ids_; }

  bool IsEverything() const { return regex_.empty() && build_ids_.empty(); }
  bool HasPath(const SectionLabel& label) const;
  bool Has(const SectionLabel& label) const;

  bool operator==(const BinaryChoice& other) const { return (*this <=> other) == 0; }
  std::strong_ordering operator<=>(const BinaryChoice& other) const {
    return std::tie(regex_, build_ids_) <=> std::tie(other.regex_, other.build_ids_);
  }

 private:
  std::string regex_;
  std::vector<std::string> build_ids_;  // Their first digits, sorted.
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace etmprof

#pragma once

#include <map>
#include <set>
#include <string>

#include "store/binary_choice.h"

namespace etmprof {

// The build id or, for a binary with none, a stand-in made from its path.
std::string BuildKey(const SectionLabel& label);

// Which part of a recording a list holds. --binary and --build-id keep the binaries that they
// choose, and -o DIR/ gives each build a list of its own. Such parts can be put together again.
struct HeldPart {
  // By BuildKey(). kTotals stands for what belongs to no binary.
  struct Builds {
    static constexpr const char* kTotals = "";

    bool is_all_but = true;
    std::set<std::string> keys;

    bool Has(const std::string& key) const { return keys.contains(key) != is_all_but; }
    auto operator<=>(const Builds&) const = default;
  };

  // The union of these: the builds that also pass every one of some choices. It starts as all.
  std::map<std::set<BinaryChoice>, Builds> terms = {{{}, {}}};

  bool Has(const SectionLabel& label) const;
  bool HasTotals() const;
  bool Covers(const HeldPart& other) const;

  void Add(const HeldPart& other);
  void Keep(const BinaryChoice& choice);
  void Keep(const Builds& builds);

  auto operator<=>(const HeldPart&) const = default;
};

}  // namespace etmprof

#pragma once

#include <vector>

#include "resolve/kernel/readings.h"

namespace etmprof {

// What the paths say about the settings, and so which reading of an ambiguous path is right.
class Evidence {
 public:
  explicit Evidence(bool has_several_boots) : has_several_boots_(has_several_boots) {}

  // Notes the choices on which all of one path's readings agree. Those it cannot do without.
  void Add(const std::vector<Reading>& readings);
  // Drops the readings that need a value which the other paths rule out, unless that is all of
  // them.
  void Prune(std::vector<Reading>& readings) const;

 private:
  bool RulesOut(Choice choice) const;

  const bool has_several_boots_;
  // By setting and value, the number of distinct paths that need it.
  std::vector<absl::InlinedVector<uint32_t, 2>> paths_;
};

}  // namespace etmprof

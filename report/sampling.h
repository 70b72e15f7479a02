#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/examined_binary.h"
#include "report/json.h"

namespace etmprof {

// What SPE's samples tell besides counts.
struct Sampling {
  struct Mispredicted {
    size_t binary = 0;
    ElfAddress address;
    std::string function;
    uint64_t mispredictions = 0, executions = 0;  // Both are estimates.
  };

  explicit Sampling(std::span<const std::unique_ptr<ExaminedBinary>> binaries);

  // For the binary with the most.
  bool IsEnough() const;
  // With the number of samples.
  std::string Verdict() const;
  Json ToJson() const;

  uint64_t samples = 0, busiest_samples = 0;
  std::string busiest;
  std::optional<double> well_sampled;  // The share of its samples at branches that have several.
  std::vector<Mispredicted> mispredicted;  // The first hundred.
};

}  // namespace etmprof

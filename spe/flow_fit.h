#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace etmprof {

// Finds the flows that best explain sampled counts, given that flow is conserved.
//
// Each flow's samples have a Poisson distribution, and this maximises their likelihood. So flows
// that must be equal share their samples, and flow goes along a way that has no sample only where
// the samples around it need that.
class FlowFit {
 public:
  // What flows into a balance should equal what flows out of it.
  using Balance = uint32_t;
  static constexpr Balance kNone = 0;

  struct Flow {
    Balance from = kNone, to = kNone, also_to = kNone;
    double samples = 0;
    double weight = 1;  // Of its evidence.
  };

  // Flow may come from nowhere or vanish there, as exceptions and unseen code make it do. A unit of
  // that is as unlikely as so many branches with no sample.
  Balance AddBalance(double leak_cost) {
    leak_costs.push_back(leak_cost);
    return leak_costs.size() - 1;
  }

  // For each flow, the samples that it should have had.
  std::vector<double> Solve() const;

  std::vector<Flow> flows;
  std::vector<double> leak_costs = {1};
};

}  // namespace etmprof

#include "spe/flow_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace etmprof {

// Fisher scoring: each round is a least-squares fit in which a flow's variance is its estimate from
// the round before. That is a system with one unknown for each balance, its price, which conjugate
// gradients solve. A flow then moves from its samples by its variance times the prices at its ends.
namespace {

using Values = std::vector<double>;

struct Term {
  FlowFit::Balance from, to, also_to;
  float variance;

  double Of(const Values& prices) const { return prices[to] + prices[also_to] - prices[from]; }
  void AddTo(Values& balances, double flow) const {
    balances[to] += flow;
    balances[also_to] += flow;
    balances[from] -= flow;
  }
};

double Dot(const Values& a, const Values& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

// Improves `prices`, for which the flows' and the leaks' moves would cancel `excess`.
void SolvePrices(const std::vector<Term>& terms, const Values& leaks, const Values& excess,
                 Values& prices) {
  constexpr int kMostSteps = 20;
  const size_t size = prices.size();
  Values scale = leaks, residual(size), step(size), image(size);
  for (const Term& term : terms) {
    for (const FlowFit::Balance balance : {term.from, term.to, term.also_to})
      scale[balance] += term.variance;
  }
  for (double& each : scale) each = 1 / each;
  scale[FlowFit::kNone] = 0;
  const auto apply = [&](const Values& values) {
    for (size_t i = 0; i < size; ++i) image[i] = leaks[i] * values[i];
    for (const Term& term : terms) term.AddTo(image, term.variance * term.Of(values));
  };
  apply(prices);
  for (size_t i = 0; i < size; ++i) residual[i] = excess[i] - image[i];
  double error = 0;
  for (int steps = 0; steps < kMostSteps; ++steps) {
    const double earlier = std::exchange(error, 0);
    for (size_t i = 0; i < size; ++i) error += residual[i] * residual[i] * scale[i];
    if (error < 1e-9) break;
    const double memory = steps ? error / earlier : 0;
    for (size_t i = 0; i < size; ++i) step[i] = residual[i] * scale[i] + memory * step[i];
    apply(step);
    const double length = error / Dot(step, image);
    for (size_t i = 0; i < size; ++i) {
      prices[i] += length * step[i];
      residual[i] -= length * image[i];
    }
  }
}

}  // namespace

std::vector<double> FlowFit::Solve() const {
  constexpr int kRounds = 6;
  // In samples. An estimate moves only so far in a round, since one that reached 0 would stay
  // there.
  constexpr double kFirstGuess = 1, kFirstLeak = 0.3, kFloor = 0.003, kShrink = 0.3, kDamp = 0.2;
  const size_t size = leak_costs.size();
  std::vector<Term> terms;
  Values estimates, excess(size), traffic(size), prices(size), leaked(size, kFirstLeak),
      leaks(size);
  for (const Flow& flow : flows) {
    terms.emplace_back(flow.from, flow.to, flow.also_to).AddTo(excess, flow.samples);
    estimates.push_back(flow.samples + kFirstGuess);
    for (const Balance balance : {flow.from, flow.to, flow.also_to})
      traffic[balance] += flow.samples;
  }
  // Where chance cannot explain a gross imbalance, it is real, as after a call that never returns.
  Values real_leaks(size);
  for (size_t i = 0; i < size; ++i) {
    const double squared = excess[i] * excess[i];
    if (squared > 20 * traffic[i] && std::abs(excess[i]) > traffic[i] / 4)
      real_leaks[i] = 100 * squared;
  }
  Values fitted(flows.size());
  const auto update = [&](double& estimate, double found) {
    estimate = std::max(kDamp * estimate + (1 - kDamp) * found, kShrink * estimate);
  };
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < flows.size(); ++i)
      terms[i].variance = static_cast<float>((estimates[i] + kFloor) / flows[i].weight);
    for (size_t i = 0; i < size; ++i)
      leaks[i] = real_leaks[i] + (leaked[i] + kFloor) / leak_costs[i];
    SolvePrices(terms, leaks, excess, prices);
    for (size_t i = 0; i < flows.size(); ++i) {
      fitted[i] = std::max(0.0, flows[i].samples - terms[i].variance * terms[i].Of(prices));
      update(estimates[i], fitted[i]);
    }
    for (size_t i = 0; i < size; ++i) update(leaked[i], std::abs(leaks[i] * prices[i]));
  }
  // What leaked is missing from the flows, which together had as many samples as were seen.
  double seen = 0, explained = 0;
  for (size_t i = 0; i < flows.size(); ++i) {
    seen += flows[i].weight * flows[i].samples;
    explained += flows[i].weight * fitted[i];
  }
  for (double& flow : fitted) flow *= explained > 0 ? seen / explained : 0;
  return fitted;
}

}  // namespace etmprof

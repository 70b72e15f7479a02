#include "calls/latency.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "calls/chosen_calls.h"
#include "calls/entry_order.h"
#include "io/error.h"

namespace etmprof {

namespace {

using Match = WantedName::Match;

struct Watched {
  Latency latency;
  Match match = Match::kNone;
  bool is_other = false;
  uint32_t chain = 0;
  uint64_t ordinal = 0;  // Of its next call in that chain.
  uint64_t entries = 0, instructions = 0;
  std::array<Distribution, kUnits.size()> blurs;
  std::array<std::vector<Latency::Call>, kUnits.size()> slowest;

  void Rank(const Latency::Call& call, Unit unit) {
    constexpr size_t kListed = 10;
    std::vector<Latency::Call>& list = slowest[unit];
    if (list.size() == kListed && call.cost[unit] <= list.back().cost[unit]) return;
    if (list.size() == kListed) list.pop_back();
    const auto cost_of = [&](const Latency::Call& any) { return any.cost[unit]; };
    list.insert(std::ranges::upper_bound(list, call.cost[unit], std::greater(), cost_of), call);
  }

  // It must be known for most calls, the longest among them, and be fine enough to rank them.
  bool CanRankBy(Unit unit) const {
    constexpr uint64_t kFewestSteps = 10;
    const Distribution& costs = latency.costs[unit];
    return 2 * costs.calls() > latency.calls() && slowest[kInstructions][0].cost[unit] &&
           costs.greatest() >= kFewestSteps * latency.resolution[unit];
  }

  void Settle(const TracedCalls& calls) {
    for (const Unit unit : kUnits) {
      if (!latency.costs[unit].calls()) continue;
      latency.resolution[unit] = std::max(calls.LeastStep(unit), blurs[unit].Percentile(90).cost);
      if (CanRankBy(unit)) latency.unit = unit;
    }
    latency.slowest = slowest[latency.unit];
  }
};

class Stopwatch : public CallListener {
 public:
  Stopwatch(TracedCalls& calls, std::string name, const std::set<std::string>& others)
      : functions_(calls.functions()), name_(std::move(name)), wanted_(name_), others_(others) {
    std::ranges::copy_if(kUnits, std::back_inserter(units_),
                         [&](Unit unit) { return calls.Has(unit); });
    calls.Replay(*this);
    for (Watched& function : watched_) function.Settle(calls);
  }

  // Marks those that the name stands for, and gives them with the others, in order.
  std::vector<Watched*> Results() {
    Match best = Match::kNone;
    for (const Watched& function : watched_) best = std::max(best, function.match);
    if (best == Match::kNone) {
      throw Error(
          "no function with '{}' in its name was called. `etmprof report --top 1000` lists "
          "those that ran. They need --symdir, and one that was inlined everywhere has no calls",
          name_);
    }
    std::vector<Watched*> results;
    for (Watched& function : watched_) {
      function.latency.is_named = function.match == best;
      if (function.latency.is_named || (function.is_other && function.latency.calls()))
        results.push_back(&function);
    }
    std::ranges::stable_sort(results, std::greater(), [](const Watched* function) {
      return std::pair(function->latency.is_named, function->instructions);
    });
    return results;
  }

  EntryOrder order;

 private:
  struct Running {
    uint64_t ordinal;
    bool is_seen;
    Moment entry;
  };

  bool OnChain(const Thread& thread) override {
    thread_ = thread;
    return true;
  }

  void OnEnter(FunctionId id, bool is_seen, ThreadClock& clock) override {
    if (id >= by_id_.size()) [[unlikely]]
      MeetFunctionsUpTo(id);
    if (by_id_[id]) [[unlikely]]
      Start(*by_id_[id], is_seen, clock);
  }

  void OnLeave(FunctionId id, Exit exit, ThreadClock& clock) override {
    if (by_id_[id]) [[unlikely]]
      Stop(*by_id_[id], exit, clock);
  }

  void MeetFunctionsUpTo(FunctionId last) {
    for (FunctionId id = by_id_.size(); id <= last; ++id) {
      const CalledFunction& function = functions_[id];
      const Match match = function.MatchOf(wanted_);
      const bool is_other = std::ranges::any_of(
          function.symbols, [&](const std::string& symbol) { return others_.contains(symbol); });
      if (match != Match::kNone || is_other) watched_.push_back({{id}, match, is_other});
      by_id_.push_back(match != Match::kNone || is_other ? &watched_.back() : nullptr);
    }
  }

  [[gnu::noinline]] void Start(Watched& function, bool is_seen, ThreadClock& clock) {
    if (std::exchange(function.chain, thread_.chain) != thread_.chain) function.ordinal = 0;
    running_.push_back({function.ordinal, is_seen, clock.Now()});
    if (!is_seen) return;
    order.Add({function.latency.function, thread_.chain, function.ordinal++}, thread_.recording,
              clock.Order());
    ++function.entries;
  }

  [[gnu::noinline]] void Stop(Watched& function, Exit exit, ThreadClock& clock) {
    const auto [ordinal, is_seen, entry] = running_.back();
    running_.pop_back();
    Latency& latency = function.latency;
    if (!is_seen || exit == Exit::kCut) {
      ++latency.cut_calls;
      return;
    }
    const Moment& now = clock.Now();
    Latency::Call call{.id = {latency.function, thread_.chain, ordinal}, .thread = thread_.id};
    for (const Unit unit : units_) {
      if (!now.KnowsCostSince(entry, unit)) continue;
      call.cost[unit] = now.at[unit] - entry.at[unit];
      call.interrupted[unit] = now.interrupted[unit] - entry.interrupted[unit];
    }
    for (const Unit unit : units_) {
      if (!call.cost[unit]) continue;
      latency.costs[unit].Add(*call.cost[unit], call.id);
      if (unit != kInstructions || !function.blurs[unit].calls())
        function.blurs[unit].Add(std::max(entry.blur[unit], now.blur[unit]));
      function.Rank(call, unit);
    }
    function.instructions += now.at[kInstructions] - entry.at[kInstructions];
    latency.tail_calls += exit == Exit::kTailCall;
    latency.calls_with_unseen_code += now.unseen_paths != entry.unseen_paths;
    latency.interrupted_calls += call.interrupted != Cost();
  }

  const CalledFunctions& functions_;
  const std::string name_;
  const WantedName wanted_;
  const std::set<std::string>& others_;
  std::vector<Unit> units_;
  std::deque<Watched> watched_;
  std::vector<Watched*> by_id_;
  std::vector<Running> running_;
  Thread thread_{};
};

void NumberSlowest(std::span<Latency> latencies, EntryOrder& order) {
  std::vector<CallId> calls;
  for (const Latency& latency : latencies)
    std::ranges::transform(latency.slowest, std::back_inserter(calls), &Latency::Call::id);
  const std::vector<uint64_t> numbers = order.NumbersOf(calls);
  auto number = numbers.begin();
  for (Latency& latency : latencies) {
    for (Latency::Call& call : latency.slowest) call.number = *number++;
  }
}

void CompareSlowestWithMedian(std::span<Latency> latencies, TracedCalls& calls) {
  constexpr size_t kMostCompared = 100;
  std::deque<CallComparison::Listener> listeners;
  std::multimap<CallId, CallListener*> chosen;
  for (Latency& latency : latencies.first(std::min(latencies.size(), kMostCompared))) {
    if (!latency.calls()) continue;
    chosen.emplace(
        latency.slowest[0].id,
        &listeners.emplace_back(latency.callees, CallComparison::kSlowest, calls.functions()));
    chosen.emplace(
        latency.costs[latency.unit].Percentile(50).call,
        &listeners.emplace_back(latency.callees, CallComparison::kMedian, calls.functions()));
  }
  ReplayChosen(calls, chosen);
}

// A C++ name has colons too, but no digit follows them.
std::pair<std::string, std::optional<uint64_t>> NameAndNumber(const std::string& text) {
  const size_t colon = text.rfind(':');
  uint64_t number = 0;
  if (colon == text.npos || !absl::SimpleAtoi(text.substr(colon + 1), &number))
    return {text, std::nullopt};
  return {text.substr(0, colon), number};
}

// Says that the first was taken, and how to name the others. Empty if there are none.
std::string ChoiceAmong(std::span<Watched* const> named, const WantedName& wanted,
                        const CalledFunctions& functions) {
  constexpr size_t kMostListed = 6;
  if (named.size() == 1) return "";
  std::vector<std::string> names;
  for (const Watched* each : named.first(std::min(named.size(), kMostListed))) {
    const CalledFunction& function = functions[each->latency.function];
    const bool is_overload = function.name != functions[named[0]->latency.function].name;
    names.push_back(fmt::format("'{}@{}'{}", wanted.name(),
                                functions.PlaceOf(each->latency.function),
                                is_overload ? " for " + function.name : ""));
  }
  return fmt::format(
      "{} functions have that name. This is {}, which has the longest call. To choose another, "
      "give {}{}",
      named.size(), names[0], fmt::join(names.begin() + 1, names.end(), " or "),
      named.size() > names.size() ? ". `etmprof report --latency` lists the rest" : "");
}

}  // namespace

std::vector<Latency> MeasureLatency(TracedCalls& calls, const std::string& name,
                                    const std::set<std::string>& others) {
  Stopwatch stopwatch(calls, name, others);
  std::vector<Latency> latencies;
  for (Watched* function : stopwatch.Results()) latencies.push_back(std::move(function->latency));
  NumberSlowest(latencies, stopwatch.order);
  CompareSlowestWithMedian(latencies, calls);
  return latencies;
}

NumberedCall FindCall(TracedCalls& calls, const std::string& name_and_number) {
  const auto [name, number] = NameAndNumber(name_and_number);
  const std::set<std::string> no_others;
  Stopwatch stopwatch(calls, name, no_others);
  std::vector<Watched*> named = stopwatch.Results();
  if (named.size() > 1 && named[0]->match != Match::kWhole) {
    std::vector<std::string> names;
    for (const Watched* each : std::span(named).first(std::min<size_t>(named.size(), 5))) {
      const CalledFunction& function = calls.functions()[each->latency.function];
      names.push_back(fmt::format("{} in {}", function.symbols[0], function.binary.path));
    }
    throw Error("'{}' matches {} functions, such as {}. Give one's whole name", name, named.size(),
                fmt::join(names, ", "));
  }
  const auto longest = [](const Watched* each) {
    return each->latency.costs[kInstructions].greatest();
  };
  std::ranges::stable_sort(named, std::greater(), longest);
  const std::string choice = ChoiceAmong(named, WantedName(name), calls.functions());
  const Latency& latency = named[0]->latency;
  if (number) {
    const auto call = *number ? stopwatch.order.Numbered(*number, latency.function) : std::nullopt;
    if (!call)
      throw Error("the trace shows {} being entered {} times. Give a number from 1 to that{}", name,
                  named[0]->entries, choice.empty() ? "" : ". " + choice);
    return {*call, *number, choice};
  }
  if (!latency.calls())
    throw Error("no call of {} is whole in the trace. Choose one by its number, as in {}:1", name,
                name);
  return {latency.slowest[0].id, stopwatch.order.NumbersOf({&latency.slowest[0].id, 1})[0], choice};
}

}  // namespace etmprof

#include "recording/perf/drain_times.h"

#include <array>

namespace etmprof {
namespace {

// By the byte that announces each.
std::array<bool, 256> IdsNearStart(Bytes frames) {
  constexpr size_t kLookahead = 4096;
  std::array<bool, 256> seen{};
  for (size_t at = 0; at < std::min(frames.size(), kLookahead); at += 2) seen[frames[at]] = true;
  return seen;
}

}  // namespace

uint32_t DrainTimes::SinkOf(uint32_t drainer) {
  uint32_t sink = drainer;
  while (shares_with_.contains(sink)) sink = shares_with_[sink];
  while (drainer != sink) drainer = std::exchange(shares_with_[drainer], sink);
  return sink;
}

TimeWindow DrainTimes::WindowUntil(uint32_t drainer, Time time) {
  const Time last = last_drained_[SinkOf(drainer)];
  return {.since = last < time ? last : Time(), .until = time};
}

TimeWindow DrainTimes::Drain(uint32_t drainer, const Chunk& chunk, Time time) {
  const uint32_t sink = SinkOf(drainer);
  Time& last = last_drained_[sink];
  const auto is_apart = [&](const auto& entry) { return SinkOf(entry.second.cpu) != sink; };
  if (chunk.is_framed() && !chunk.is_per_thread && std::ranges::any_of(*chunk.sources, is_apart)) {
    const std::array<bool, 256> ids = IdsNearStart(chunk.bytes.view);
    for (const auto& [id, source] : *chunk.sources) {
      const uint32_t other = SinkOf(source.cpu);
      if (!ids[(2 * id + 1) % ids.size()] || other == sink) continue;
      shares_with_[other] = sink;
      last = std::max(last, last_drained_[other]);
    }
  }
  const TimeWindow window = WindowUntil(drainer, time);
  last = std::max(last, time);
  return window;
}

}  // namespace etmprof

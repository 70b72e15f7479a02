#pragma once

#include <compare>
#include <cstdint>

namespace etmprof {

// When a record was written. File order breaks ties, and stands in where records carry no time.
struct Time {
  uint64_t nanoseconds = 0;
  uint64_t sequence = 0;

  auto operator<=>(const Time&) const = default;
};
inline constexpr Time kEndOfTime = {UINT64_MAX, UINT64_MAX};

struct TimeWindow {
  Time since;
  Time until = kEndOfTime;

  bool Meets(const TimeWindow& other) const { return since < other.until && other.since < until; }
  bool operator==(const TimeWindow&) const = default;
};

}  // namespace etmprof

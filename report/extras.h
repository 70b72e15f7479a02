#pragma once

#include <optional>
#include <vector>

#include "report/file_coverage.h"
#include "report/latency_output.h"
#include "report/sampling.h"

namespace etmprof {

// The parts of a report that only some inputs or flags give.
struct Extras {
  const TracedCalls* calls = nullptr;
  std::vector<Latency> latencies;
  std::optional<FileCoverage> coverage;
  std::optional<Sampling> sampling;

  // Of those that a flag asked for.
  std::string Text(size_t rows, const Colours& colours) const {
    return (calls ? LatencyText(latencies, *calls, rows, colours) : "") +
           (coverage ? coverage->Text(rows, colours) : "");
  }

  void AddTo(Json& json, bool is_for_page) const {
    if (calls) json["latency"] = LatencyJson(latencies, *calls, is_for_page);
    if (calls && is_for_page) json["missing_units"] = calls->MissingUnits();
    if (coverage) json["coverage"] = coverage->ToJson();
    if (sampling) json["sampling"] = sampling->ToJson();
  }
};

}  // namespace etmprof

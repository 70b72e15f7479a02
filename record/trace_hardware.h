#pragma once

#include <set>

#include "record/survey.h"

namespace etmprof {

inline const std::string kEventSources = "sys/bus/event_source/devices";
inline const std::string kEtmSource = kEventSources + "/cs_etm";

// From a list such as "0-3,6".
std::set<int> CpusIn(const std::string& list);
// The CPUs that perf knows a trace unit for, and that are not offline.
std::set<int> TracedCpus(const Survey& survey);
// `name` is such as "trcidr/trcidr0".
std::string RegisterPath(int cpu, const std::string& name);

// How many address filters every trace unit has, if they say.
std::optional<size_t> AddressRanges(const Survey& survey);
// What the trace units can do, in words.
Words Capabilities(const Survey& survey);
// The machine's other ways to see branches, in words.
Words Alternatives(const Survey& survey);

}  // namespace etmprof

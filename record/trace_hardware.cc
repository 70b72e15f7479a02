#include "record/trace_hardware.h"

#include <fmt/core.h>
#include <re2/re2.h>

namespace etmprof {
namespace {

// By their names in the architecture.
struct Field {
  const char* name;
  int low, bits;
};
constexpr Field kTrcBb{"trcidr/trcidr0", 5, 1}, kTrcCci{"trcidr/trcidr0", 7, 1},
    kRetStack{"trcidr/trcidr0", 9, 1}, kTsSize{"trcidr/trcidr0", 24, 5},
    kArchMinor{"trcidr/trcidr1", 4, 4}, kArchMajor{"trcidr/trcidr1", 8, 4},
    kNumAcPairs{"trcidr/trcidr4", 0, 4}, kRevision{"mgmt/trcdevarch", 16, 4};

// Big and little cores differ, and only what all have can be used.
int64_t Least(const Survey& survey, const Field& field) {
  int64_t value = INT64_MAX;
  for (const int cpu : TracedCpus(survey)) {
    const int64_t whole = survey.Number(RegisterPath(cpu, field.name)).value_or(0);
    value = std::min(value, whole >> field.low & ((1 << field.bits) - 1));
  }
  return value;
}

}  // namespace

std::set<int> CpusIn(const std::string& list) {
  static const RE2 kRange(R"((\d{1,4})(?:-(\d{1,4}))?)");
  std::set<int> cpus;
  re2::StringPiece rest(list);
  int first = 0;
  for (std::string last; RE2::FindAndConsume(&rest, kRange, &first, &last);) {
    for (int cpu = first; cpu <= (last.empty() ? first : std::stoi(last)); ++cpu) cpus.insert(cpu);
  }
  return cpus;
}

std::set<int> TracedCpus(const Survey& survey) {
  const std::set<int> online = CpusIn(survey.Text("sys/devices/system/cpu/online"));
  std::set<int> cpus;
  for (const std::string& link : survey.Entries(kEtmSource, R"(^cpu\d{1,4}$)")) {
    const int cpu = std::stoi(link.substr(3));
    if (online.empty() || online.contains(cpu)) cpus.insert(cpu);
  }
  return cpus;
}

std::string RegisterPath(int cpu, const std::string& name) {
  return fmt::format("{}/cpu{}/{}", kEtmSource, cpu, name);
}

std::optional<size_t> AddressRanges(const Survey& survey) {
  const std::set<int> cpus = TracedCpus(survey);
  if (cpus.empty() || !survey.Number(RegisterPath(*cpus.begin(), kNumAcPairs.name)))
    return std::nullopt;
  return Least(survey, kNumAcPairs);
}

Words Capabilities(const Survey& survey) {
  const std::set<int> cpus = TracedCpus(survey);
  if (cpus.empty()) return Alternatives(survey);
  const auto least = [&](const Field& field) { return Least(survey, field); };
  const std::string protocol = least(kArchMajor) == 15  ? fmt::format("ETE 1.{}", least(kRevision))
                               : least(kArchMajor) == 4 ? fmt::format("ETMv4.{}", least(kArchMinor))
                                                        : "ETMv3 or PTM";
  Words can = {fmt::format("{} on {} CPU{}", protocol, cpus.size(), cpus.size() == 1 ? "" : "s")};
  if (least(kTsSize)) can.emplace_back("timestamps");
  if (least(kTrcCci)) can.emplace_back("cycle counts");
  if (least(kRetStack)) can.emplace_back("a return stack");
  if (least(kTrcBb)) can.emplace_back("branch broadcast");
  if (const int64_t pairs = least(kNumAcPairs))
    can.push_back(fmt::format("{} address ranges", pairs));
  if (survey.Has(kEtmSource + "/events/autofdo")) can.emplace_back("strobing");
  for (std::string& other : Alternatives(survey)) can.push_back(std::move(other));
  return can;
}

Words Alternatives(const Survey& survey) {
  std::set<std::string> others;
  for (const std::string& source : survey.Entries(kEventSources)) {
    if (survey.Number(fmt::format("{}/{}/caps/branches", kEventSources, source)).value_or(0) > 0)
      others.insert(source.starts_with("arm") ? "BRBE branch stacks" : "LBR branch stacks");
    if (source.starts_with("arm_spe")) others.insert("SPE");
    if (source == "intel_pt") others.insert("Intel PT");
  }
  return {others.begin(), others.end()};
}

}  // namespace etmprof

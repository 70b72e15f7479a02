#include "profile/sum_sources.h"

#include "io/error.h"

namespace etmprof {

namespace {

// Static functions of two binaries may share a name.
void SetNamesakesApart(const SourceProfile& sum, SourceProfile& added) {
  for (auto entry = added.functions.begin(); entry != added.functions.end();) {
    const auto held = sum.functions.find(entry->first);
    const std::string& file = entry->second.file;
    if (held == sum.functions.end() || file.empty() || held->second.file.empty() ||
        held->second.file == file) {
      ++entry;
    } else {
      added.namesakes.insert(added.functions.extract(entry++));
    }
  }
}

}  // namespace

SourceProfile SumSources(std::span<Subject> subjects) {
  SourceProfile sum = std::move(subjects[0].source);
  for (Subject& subject : subjects.subspan(1)) {
    if (subject.source.is_probe_based != sum.is_probe_based) {
      throw Error(
          "only one of {} and {} has pseudo-probes, and a profile cannot hold both kinds. Choose "
          "with --for or --binary",
          Describe(subjects[0].section->label), Describe(subject.section->label));
    }
    SetNamesakesApart(sum, subject.source);
    sum.Add(std::move(subject.source));
  }
  return sum;
}

}  // namespace etmprof

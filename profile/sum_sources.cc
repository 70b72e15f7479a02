#include "profile/sum_sources.h"

#include "io/error.h"

namespace etmprof {

SourceProfile SumSources(std::span<Subject> subjects) {
  SourceProfile sum = std::move(subjects[0].source);
  for (Subject& subject : subjects.subspan(1)) {
    if (subject.source.is_probe_based != sum.is_probe_based) {
      throw Error(
          "only one of {} and {} has pseudo-probes, and a profile cannot hold both kinds. Choose "
          "with --for or --binary",
          Describe(subjects[0].section->label), Describe(subject.section->label));
    }
    sum.Add(std::move(subject.source));
  }
  return sum;
}

}  // namespace etmprof

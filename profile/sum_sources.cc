#include "profile/sum_sources.h"

#include "io/error.h"

namespace etmprof {

SourceProfile SumSources(std::span<Subject> subjects, std::vector<std::string>& notes) {
  SourceProfile sum = std::move(subjects[0].source);
  size_t functions_in_all = sum.functions.size();
  for (Subject& subject : subjects.subspan(1)) {
    if (subject.source.is_probe_based != sum.is_probe_based) {
      throw Error(
          "only one of {} and {} has pseudo-probes, and a profile cannot hold both kinds. Choose "
          "with --binary or --build-id",
          Describe(subjects[0].section->label), Describe(subject.section->label));
    }
    functions_in_all += subject.source.functions.size();
    sum.Add(std::move(subject.source));
  }
  if (functions_in_all > sum.functions.size()) {
    notes.emplace_back(
        "Functions with one name in several binaries are summed. If those are different programs, "
        "use -o DIR/ or --binary.");
  }
  return sum;
}

}  // namespace etmprof

#pragma once

#include "symbolize/code/execution.h"
#include "symbolize/counts/source_profile.h"

namespace etmprof {

// The share of execution, from 0 to 1, in code that was built with -fpseudo-probe-for-profiling.
double ShareWithProbes(const Execution& execution);

// Of the functions that have probes, inlined ones too, by name.
std::map<std::string, uint64_t> ProbeChecksums(const ElfFile& file);

class ProbeCounter {
 public:
  explicit ProbeCounter(const Execution& execution);
  ~ProbeCounter();

  // Counts the block probes of each function that ran in `part`, beside the calls' targets that the
  // profile has. Every function gets the checksum by which clang knows that its probes are the
  // same.
  void Count(const Execution& part, SourceProfile& profile) const;

 private:
  struct Probes;
  std::unique_ptr<Probes> probes_;
};

}  // namespace etmprof

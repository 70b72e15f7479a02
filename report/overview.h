// What ran, and how far to trust it. The terminal, JSON and HTML all show this one model.
#pragma once

#include "report/annotation.h"
#include "report/call_sites.h"

namespace etmprof {

struct Overview {
  struct Binary {
    ExaminedBinary* examined;
    uint64_t code_bytes = 0;  // Both are 0 if it was not found.
    uint64_t covered_bytes = 0;
  };
  // Each binary's functions add up to it: one with no symbol stands for the rest.
  struct Function {
    size_t binary;
    const FunctionSymbol* symbol;
    std::string name;
    uint64_t instructions = 0;
    uint64_t calls = 0;
    uint64_t covered_bytes = 0;
  };
  struct Target {
    std::string name;
    uint64_t count;
  };
  struct IndirectCall {
    size_t binary;
    ElfAddress address;
    std::string caller;
    uint64_t count = 0;
    std::vector<Target> targets;  // The commonest few.
  };
  // The hottest `bytes` of code run this share of the instructions.
  struct WorkingSet {
    uint64_t bytes;
    double share;
  };

  explicit Overview(std::span<const std::unique_ptr<ExaminedBinary>> examined);

  // For a callee that is not known.
  static constexpr std::string_view kElsewhere = "(another binary, or not recorded)";

  // The least code that runs this share.
  uint64_t BytesFor(double share) const;

  uint64_t instructions = 0;
  // These three have the busiest first.
  std::vector<Binary> binaries;
  std::vector<Function> functions;
  std::vector<IndirectCall> indirect_calls;  // The first hundred.
  std::vector<CallSite> call_sites;
  std::vector<WorkingSet> working_set;  // At each whole percent, and closer near the end.
  // By the function's index, or that of an inlined one's busiest host.
  std::vector<std::pair<size_t, Annotation>> annotations;
};

}  // namespace etmprof

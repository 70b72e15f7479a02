#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "binary/kernel/copied_text.h"
#include "binary/kernel/kernel_file.h"
#include "branchlist/branch_list.h"
#include "resolve/kernel/kernel_readings.h"

namespace etmprof {

// Resolves the paths of a kernel and its modules. They go together, because a path can run from one
// into another, and because what one path shows about a patch holds for the rest. docs/inputs.md
// gives the rules. Safe to use from several threads.
class KernelResolver {
 public:
  using Warn = std::function<void(const std::string&)>;

  KernelResolver(BinaryFinder& finder, Warn warn) : finder_(finder), warn_(std::move(warn)) {}

  struct Options {
    SectionFilter wanted;
    bool trusts_build_ids;  // As in Resolver::Options.
    bool keeps_readings;
  };
  struct Resolved {
    std::vector<Section> sections;
    KernelReadings readings;  // Empty unless they were asked for.
  };

  // Takes and gives all the sections of one input. Throws if a binary that is wanted is not the
  // code that ran.
  Resolved Resolve(std::vector<Section> sections, const CopiedText& copy, const Options& options);

 private:
  class Group;

  // Null unless it is found, and is AArch64 code.
  const KernelFile* FileOf(const BinaryName& name);

  BinaryFinder& finder_;
  const Warn warn_;
  std::mutex mutex_;
  std::map<const ElfFile*, std::unique_ptr<const KernelFile>> files_;
};

}  // namespace etmprof

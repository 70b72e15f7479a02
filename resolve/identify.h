#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// Settles which binary each section is about. Safe to use from several threads.
class Identifier {
 public:
  using Warn = std::function<void(const std::string&)>;

  // `warn` is told of matches by name that may be wrong, within one input or between several.
  Identifier(BinaryFinder& finder, Warn warn) : finder_(finder), warn_(std::move(warn)) {}

  // Takes one input's sections. Splits an APK's into its libraries, and gives a section without a
  // build id that of the file which its name finds.
  std::vector<Section> Identify(std::vector<Section> sections);

 private:
  std::vector<Section> SplitApks(std::vector<Section> sections);
  void AdoptBuildIds(std::vector<Section>& sections);
  // Notes that the file was taken for `name`. If that is new, gives another that it was taken for.
  std::optional<std::string> RivalFor(const std::string& file, const std::string& name);

  BinaryFinder& finder_;
  const Warn warn_;
  std::mutex mutex_;
  std::map<std::string, std::set<std::string>> taken_for_;
};

}  // namespace etmprof

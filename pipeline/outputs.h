#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "io/output_set.h"
#include "io/process_guard.h"
#include "pipeline/overwrite_guard.h"

namespace etmprof {

// What one command writes. The files change together or not at all.
class Outputs {
 public:
  Outputs(ListStore& store, OverwriteGuard& guard)
      : store_(store), guard_(guard), files_(store.folder()) {}

  void Add(const std::filesystem::path& path, std::string content);
  void Remove(const std::filesystem::path& path) { files_.Remove(path); }
  void Commit();

 private:
  const ProcessGuard process_;
  ListStore& store_;
  OverwriteGuard& guard_;
  std::set<std::filesystem::path> added_;
  OutputSet files_;
};

// Throws if -o or --stats can be seen to fail.
void RequireUsableOutputs(const Request& request);

// Whether two outputs, which need not exist yet, would overwrite each other.
bool IsSameFile(const std::string& one, const std::string& other);

}  // namespace etmprof

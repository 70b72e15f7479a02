#pragma once

#include <filesystem>
#include <mutex>
#include <set>
#include <span>

#include "io/file_id.h"
#include "pipeline/plan.h"
#include "store/list_store.h"

namespace etmprof {

// Refuses an output that would replace what the command reads, but for a list that it adds to.
class OverwriteGuard {
 public:
  // Refuses at once what can be seen to do harm.
  OverwriteGuard(const Plan& plan, const ListStore& store, std::span<const NamedInput> inputs);

  // Files that are read besides the inputs. NoteRead() is safe to call from several threads.
  void NoteRead(const std::filesystem::path& path);
  void NoteBinariesOf(BinaryFinder& finder);

  void RequireUnread(const std::filesystem::path& output);
  // Whether only a folder or a list file made the output an input.
  bool IsOutputReadUnasked() const;

 private:
  void RequireNoSlip(std::span<const NamedInput> inputs) const;

  const Plan& plan_;
  const Request& request_;
  const ListStore& store_;
  std::set<FileId> input_files_, named_files_, other_files_;
  std::mutex mutex_;
  BinaryFinder* finder_ = nullptr;
};

}  // namespace etmprof

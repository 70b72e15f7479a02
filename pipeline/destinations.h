#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "io/file_id.h"
#include "io/output_set.h"
#include "io/store_lock.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace etmprof {

enum class Output { kBranchList, kSimpleperfList, kOther };

// Where one command's outputs go. It guards what users have stored: no output replaces what the
// command reads, but for a branch list that it adds to; that list is locked until the command ends;
// and the outputs change together or not at all.
class Destinations {
 public:
  // Finds the inputs, and refuses at once what can be seen to do harm.
  Destinations(const Request& request, Output kind, const Observer& observer);

  const std::vector<NamedInput>& inputs() const { return inputs_; }
  // Whether the input is the file that -o names, or a branch list in its folder.
  bool Replaces(const std::filesystem::path& input) const;

  // Files that are read besides the inputs. NoteRead() is safe to call from several threads.
  void NoteRead(const std::filesystem::path& path);
  void NoteBinariesOf(BinaryFinder& finder);

  void Add(const std::filesystem::path& path, std::string content);
  void Remove(const std::filesystem::path& path) { files_.Remove(path); }
  void Commit();

 private:
  void LockFolder();
  void Lock(const std::filesystem::path& folder, const std::filesystem::path& name,
            std::optional<StoreLock>& lock) const;
  void FindInputs();
  void RequireNoSlip() const;
  void RequireUnread(const std::filesystem::path& output);

  const Request& request_;
  const Output kind_;
  const Observer& observer_;
  const std::filesystem::path folder_;  // Empty unless -o names one.
  // It is removed again if it is still empty at the end.
  struct MadeFolder {
    std::filesystem::path path;
    ~MadeFolder();
  } made_;
  std::optional<StoreLock> lock_;
  std::vector<NamedInput> inputs_;
  std::set<FileId> input_files_, named_files_, other_files_;
  std::set<std::filesystem::path> outputs_;
  std::mutex mutex_;
  BinaryFinder* finder_ = nullptr;
  OutputSet files_;
};

// Whether -o asks for a file for each binary.
bool IsFolderOutput(const std::string& output);
// Whether two outputs, which need not exist yet, would overwrite each other.
bool IsSameFile(const std::string& one, const std::string& other);

}  // namespace etmprof

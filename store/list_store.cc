#include "store/list_store.h"

#include <algorithm>

#include "io/error.h"
#include "io/file_id.h"
#include "io/output_set.h"

namespace etmprof {
namespace fs = std::filesystem;

bool IsFolderOutput(const std::string& output) {
  std::error_code error;
  return output.ends_with('/') || (output != "-" && fs::is_directory(output, error));
}

ListStore::ListStore(const std::string& output, Say say)
    : output_(output), folder_(IsFolderOutput(output) ? output : ""), say_(std::move(say)) {}

ListStore::~ListStore() {
  lock_.reset();
  std::error_code error;
  if (has_made_folder_) fs::remove(folder_, error);
}

bool ListStore::Holds(const fs::path& file) const {
  std::error_code error;
  if (folder_.empty()) return file != "-" && fs::equivalent(file, output_, error);
  return file.extension() == ".blist" &&
         fs::equivalent(fs::absolute(file).parent_path(), folder_, error);
}

bool ListStore::IsEmpty() const {
  std::error_code error;
  if (folder_.empty()) return !FileId::Of(output_) || fs::file_size(output_, error) == 0;
  return std::ranges::none_of(fs::directory_iterator(folder_, error), [](const auto& entry) {
    return entry.path().extension() == ".blist";
  });
}

std::function<void()> ListStore::OnWaitFor(const fs::path& path) const {
  return [this, path] {
    say_(fmt::format("Waiting for another command that writes {}.", path.string()));
  };
}

void ListStore::Lock() {
  if (lock_) return;
  if (folder_.empty()) {
    const fs::path list = RealPath(output_);
    lock_.emplace(list.parent_path(), list.filename(), OnWaitFor(list));
    return;
  }
  std::error_code error;
  has_made_folder_ = !fs::exists(folder_, error);
  fs::create_directories(folder_, error);
  if (error) {
    throw Error("{}: the folder cannot be made: {}. Choose another -o", folder_.string(),
                error.message());
  }
  if (has_made_folder_) SyncFolder(folder_ / "..");
  lock_.emplace(folder_, "", OnWaitFor(folder_ / ""));
  OutputSet::Recover(folder_);
}

void ListStore::Recover(const fs::path& folder) const {
  if (!OutputSet::IsUnfinished(folder)) return;
  const StoreLock lock(folder, "", OnWaitFor(folder / ""));
  OutputSet::Recover(folder);
}

}  // namespace etmprof

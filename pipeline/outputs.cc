#include "pipeline/outputs.h"

#include "io/error.h"
#include "io/output_file.h"

namespace etmprof {
namespace {

namespace fs = std::filesystem;

void RequireFolderOf(std::string_view flag, const std::string& path) {
  std::error_code error;
  if (path.empty() || IsStream(path) || fs::is_directory(fs::absolute(path).parent_path(), error))
    return;
  throw Error("{} {}: cannot be written, since its folder does not exist. Make it first", flag,
              path);
}

}  // namespace

void Outputs::Add(const fs::path& path, std::string content) {
  guard_.RequireUnread(path);
  if (!IsStream(path) && !added_.insert(RealPath(path)).second)
    throw Error("{} would be written twice. Give each output its own file", path.string());
  files_.Add(path, std::move(content));
}

void Outputs::Commit() {
  process_.RequireNoFileWasCut();
  if (!store_.folder().empty()) store_.Lock();
  files_.Commit();
}

void RequireUsableOutputs(const Request& request) {
  if (IsSameFile(request.stats, request.output))
    throw Error("-o and --stats both name {}. Give each its own file", request.stats);
  if (!request.stats.empty() && IsFolderOutput(request.stats))
    throw Error("--stats {}: cannot be written, since it is a folder. Name a file", request.stats);
  if (!IsFolderOutput(request.output)) RequireFolderOf("-o", request.output);
  const fs::path stats_folder = RealPath(request.stats).parent_path() / "";
  if (!IsFolderOutput(request.output) || stats_folder != RealPath(request.output) / "")
    RequireFolderOf("--stats", request.stats);
}

bool IsSameFile(const std::string& one, const std::string& other) {
  return !one.empty() && !other.empty() && one != "/dev/null" && RealPath(one) == RealPath(other);
}

}  // namespace etmprof

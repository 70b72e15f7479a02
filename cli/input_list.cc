#include "cli/input_list.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <set>

#include "etm/containers/snapshot_reader.h"
#include "io/error.h"
#include "io/input_file.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

void AddFolder(const fs::path& folder, std::set<fs::path>& entered, std::vector<fs::path>& inputs) {
  std::error_code error;
  if (!entered.insert(fs::canonical(folder, error)).second) return;
  if (fs::is_directory(folder / "kcore_dir", error)) return inputs.push_back(folder / "data");
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  // A folder that cannot be listed is an input too, so that it is reported as a skipped one.
  if (error || IsSnapshot(folder)) return inputs.push_back(folder);
  std::sort(entries.begin(), entries.end());
  for (const fs::directory_entry& entry : entries) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (entry.is_directory(error)) {
      AddFolder(entry.path(), entered, inputs);
    } else if (!entry.is_other(error)) {
      inputs.push_back(entry.path());
    }
  }
}

void AddPath(const fs::path& path, std::vector<fs::path>& inputs) {
  std::error_code error;
  if (path.filename() == "snapshot.ini") return inputs.push_back(fs::absolute(path).parent_path());
  if (path == "-" || !fs::is_directory(path, error)) return inputs.push_back(path);
  const size_t before = inputs.size();
  std::set<fs::path> entered;
  AddFolder(path, entered, inputs);
  if (inputs.size() == before) inputs.push_back(path);
}

}  // namespace

std::vector<std::string> ReadListFile(const std::string& name) {
  SharedBytes bytes;
  try {
    bytes = InputFile::Open(name).ReadToEnd();
  } catch (const Error& error) {
    throw Error("{}: {}", name, error.what());
  }
  llvm::StringRef text = AsText(bytes.view);
  if (text.contains('\0')) {
    throw Error("{}: the list has NUL bytes, as UTF-16 does. Save it as UTF-8, one path a line",
                name);
  }
  text.consume_front("\xef\xbb\xbf");
  std::vector<std::string> paths;
  while (!text.empty()) {
    const auto [raw_line, rest] = llvm::getToken(text, "\r\n");
    text = rest;
    llvm::StringRef line = raw_line.trim();
    if (line.empty() || line.starts_with('#')) continue;
    if (line.size() > 2 && line.front() == '"' && line.back() == '"')
      line = line.drop_front().drop_back();
    paths.push_back(line.str());
  }
  if (paths.empty()) throw Error("{}: the list names no input. Put one path on each line", name);
  return paths;
}

std::vector<fs::path> ExpandInputs(const std::vector<std::string>& arguments) {
  std::vector<fs::path> inputs;
  for (const std::string& argument : arguments) {
    if (argument.starts_with('@')) {
      for (const std::string& path : ReadListFile(argument.substr(1))) AddPath(path, inputs);
    } else {
      AddPath(argument, inputs);
    }
  }
  return inputs;
}

}  // namespace etmprof

#include "pipeline/input_list.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <set>

#include "io/error.h"
#include "io/input_file.h"
#include "pipeline/input.h"
#include "recording/perf/kernel_mappings.h"
#include "recording/snapshot/snapshot_reader.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

void AddFolder(const fs::path& folder, const FolderHook& before_reading,
               std::set<fs::path>& entered, std::vector<std::string>& inputs,
               std::vector<std::string>& passed_over) {
  std::error_code error;
  if (!entered.insert(fs::canonical(folder, error)).second) return;
  if (const auto recording = KernelCopy::RecordingIn(folder)) return inputs.push_back(*recording);
  before_reading(folder);
  std::vector<std::pair<std::string, bool>> entries;  // And whether each is a folder.
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    std::error_code ignored;
    if (IsHidden(entry.path().filename())) passed_over.push_back(entry.path());
    if (MayBeInput(entry.path().filename()) && !entry.is_other(ignored))
      entries.emplace_back(entry.path(), entry.is_directory(ignored));
  }
  // A folder that cannot be listed is an input too, so that it is reported as a skipped one.
  if (error || IsSnapshot(folder)) return inputs.push_back(folder);
  std::ranges::sort(entries);
  for (auto& [path, is_folder] : entries) {
    if (is_folder) {
      AddFolder(path, before_reading, entered, inputs, passed_over);
    } else {
      inputs.push_back(std::move(path));
    }
  }
}

void AddPath(const fs::path& path, const FolderHook& before_reading,
             std::vector<std::string>& inputs, std::vector<std::string>& passed_over) {
  std::error_code error;
  if (path.filename() == kSnapshotMainFile)
    return inputs.push_back(fs::absolute(path).parent_path());
  if (path == "-") return inputs.push_back(path);
  if (!fs::is_directory(path, error)) {
    before_reading(path.has_parent_path() ? path.parent_path() : ".");
    return inputs.push_back(path);
  }
  const size_t before = inputs.size();
  std::set<fs::path> entered;
  AddFolder(path, before_reading, entered, inputs, passed_over);
  if (inputs.size() == before) inputs.push_back(path);
}

}  // namespace

std::vector<std::string> ReadListFile(const std::string& name) {
  const SharedBytes bytes = Naming(name, [&] { return InputFile::Open(name).ReadToEnd(); });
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

std::vector<std::string> ExpandListFile(const std::string& argument) {
  return argument.starts_with('@') ? ReadListFile(argument.substr(1)) : std::vector{argument};
}

std::optional<NamedInput> ParseWeightedInput(const std::string& argument) {
  const auto [number, path] = llvm::StringRef(argument).split(',');
  const auto weight = Weight::Parse(number.trim());
  if (!weight || path.empty()) return std::nullopt;
  return NamedInput{path.str(), *weight};
}

InputList ExpandInputs(const std::vector<NamedInput>& arguments, const FolderHook& before_reading) {
  InputList found;
  for (const NamedInput& argument : arguments) {
    std::vector<std::string> paths;
    for (const std::string& path : ExpandListFile(argument.path))
      AddPath(path, before_reading, paths, found.passed_over);
    for (std::string& path : paths) found.inputs.push_back({std::move(path), argument.weight});
  }
  return found;
}

}  // namespace etmprof

#include "report/source_files.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MD5.h>

#include "io/error.h"

namespace etmprof {

namespace {

// Under each folder, the path's tails from the longest. Then the path itself.
std::vector<std::filesystem::path> PlacesOfSource(const std::filesystem::path& file,
                                                  std::span<const std::filesystem::path> folders) {
  std::vector<std::filesystem::path> places;
  const std::string name = file.lexically_normal().relative_path();
  for (const std::filesystem::path& folder : folders) {
    for (llvm::StringRef tail = name; !tail.empty(); tail = tail.split('/').second)
      places.push_back(folder / tail.str());
  }
  places.push_back(file);
  return places;
}

std::string Md5Of(llvm::StringRef text) {
  return llvm::MD5::hash(llvm::arrayRefFromStringRef(text)).digest().str().str();
}

}  // namespace

const SourceFiles::Source& SourceFiles::Find(const SourceFile& file) {
  const auto [entry, is_new] = sources_.try_emplace({file.path, file.md5});
  if (is_new) entry->second = Read(file);
  return entry->second;
}

SourceFiles::Source SourceFiles::Read(const SourceFile& file) {
  std::string problem = file.path + " was not found. Add its folder with --source-dir";
  for (const std::filesystem::path& path : PlacesOfSource(file.path, folders_)) {
    if (std::error_code error; !std::filesystem::is_regular_file(path, error)) continue;
    paths_read_.push_back(path);
    Source source{path};
    try {
      source.bytes = MapFile(path);
    } catch (const Error& error) {
      problem = fmt::format("{}: {}", path.native(), error.what());
      continue;
    }
    llvm::StringRef text = AsText(source.bytes.view);
    if (!file.md5.empty() && Md5Of(text) != file.md5) {
      problem = fmt::format(
          "{} has changed since it was compiled: its MD5 is not the one in the debug info. Add "
          "the version that was compiled with --source-dir",
          path.native());
      continue;
    }
    text.consume_front("\xef\xbb\xbf");
    for (const llvm::StringRef line : llvm::split(text, '\n')) source.lines.push_back(line);
    return source;
  }
  return {.problem = problem};
}

}  // namespace etmprof

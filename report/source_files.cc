#include "report/source_files.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/MD5.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "binary/function_name.h"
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

// As the source spells it. Empty for an operator, a lambda and the like.
std::string IdentifierOf(std::string_view symbol) {
  std::string name(WithoutUniqueSuffix(symbol));
  if (name.starts_with("_Z")) {
    llvm::ItaniumPartialDemangler parts;
    if (parts.partialDemangle(name.c_str()) || !parts.isFunction()) return "";
    size_t size = 0;
    const std::unique_ptr<char, decltype(&std::free)> base(
        parts.getFunctionBaseName(nullptr, &size), &std::free);
    name = base ? base.get() : "";
  }
  return std::ranges::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }) ? name : "";
}

bool IsNewer(const std::filesystem::path& path, const std::filesystem::path& other) {
  std::error_code error, other_error;
  return last_write_time(path, error) > last_write_time(other, other_error) && !error &&
         !other_error;
}

}  // namespace

SourceFiles::Found SourceFiles::Find(const SourceFile& file, const DebugFunction::Scope& function,
                                     const std::filesystem::path& binary) {
  const auto [entry, is_new] = files_.try_emplace({file.path, file.md5});
  if (is_new) entry->second = Read(file);
  const auto& [sources, problem] = entry->second;
  if (sources.empty()) return {.problem = problem};
  if (!file.md5.empty()) return {&sources[0]};

  const std::string name = IdentifierOf(function.name);
  const auto has_name = [&](std::string_view line) { return line.find(name) != line.npos; };
  const auto fitting = std::ranges::find_if(sources, [&](const Source& source) {
    const size_t index = function.declaration_line - size_t{1};
    return index < source.lines.size() && has_name(source.lines[index]);
  });
  const Source& source = fitting == sources.end() ? sources[0] : *fitting;
  std::string sign;
  // A macro may make a name that is on no line.
  if (fitting == sources.end() && std::ranges::any_of(source.lines, has_name)) {
    sign = fmt::format("does not have {} on line {}", name, function.declaration_line);
  } else if (std::error_code error; std::filesystem::equivalent(source.path, file.path, error) &&
                                    IsNewer(source.path, binary)) {
    sign = "is newer than the binary";
  } else {
    return {&source};
  }
  return {.source = &source,
          .doubt = fmt::format("{} {}, and the debug info has no MD5 to check it by. If it has "
                               "changed, the counts are on the wrong lines: add the version that "
                               "was compiled with --source-dir",
                               source.path.native(), sign)};
}

SourceFiles::Candidates SourceFiles::Read(const SourceFile& file) {
  Candidates candidates{.problem = file.path + " was not found. Add its folder with --source-dir"};
  for (const std::filesystem::path& path : PlacesOfSource(file.path, folders_)) {
    if (std::error_code error; !std::filesystem::is_regular_file(path, error)) continue;
    paths_read_.push_back(path);
    Source source{path};
    try {
      source.bytes = MapFile(path);
    } catch (const Error& error) {
      candidates.problem = fmt::format("{}: {}", path.native(), error.what());
      continue;
    }
    llvm::StringRef text = AsText(source.bytes.view);
    if (!file.md5.empty() && Md5Of(text) != file.md5) {
      candidates.problem = fmt::format(
          "{} has changed since it was compiled: its MD5 is not the one in the debug info. Add "
          "the version that was compiled with --source-dir",
          path.native());
      continue;
    }
    text.consume_front("\xef\xbb\xbf");
    for (const llvm::StringRef line : llvm::split(text, '\n')) source.lines.push_back(line);
    candidates.sources.push_back(std::move(source));
  }
  return candidates;
}

}  // namespace etmprof

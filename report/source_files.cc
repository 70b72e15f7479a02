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

bool IsInWord(char c) { return llvm::isAlnum(c) || c == '_'; }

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
  return std::ranges::all_of(name, IsInWord) ? name : "";
}

bool IsNewer(const std::filesystem::path& path, const std::filesystem::path& other) {
  std::error_code error, other_error;
  return last_write_time(path, error) > last_write_time(other, other_error) && !error &&
         !other_error;
}

bool StartsToken(std::string_view line, size_t index) {
  return index < line.size() && !llvm::isSpace(line[index]) &&
         !(index && IsInWord(line[index - 1]) && IsInWord(line[index]));
}

// A sign that a file is not the one that was compiled.
struct Mismatch {
  enum Weight { kNone, kDoubt, kProof } weight = kNone;
  std::string sign;
};

Mismatch MismatchOf(std::span<const std::string_view> lines, const DebugFunction::Scope& function,
                    std::span<const SourceFiles::Place> code) {
  Mismatch mismatch;
  for (const auto [line, column] : code) {
    if (line > lines.size())
      return {Mismatch::kProof, fmt::format("ends before line {}, which had code", line)};
    const llvm::StringRef text = llvm::StringRef(lines[line - 1]).trim();
    if (text.empty() || text.take_front(2) == "//")
      return {Mismatch::kProof, fmt::format("has no code on line {}, which had some", line)};
    // Columns also move if the source was preprocessed apart, as by distcc.
    if (column && !mismatch.weight && !StartsToken(lines[line - 1], column - 1))
      mismatch = {Mismatch::kDoubt, fmt::format("does not fit the code of line {}", line)};
  }
  const std::string name = IdentifierOf(function.name);
  const auto has_name = [&](std::string_view line) { return line.find(name) != line.npos; };
  size_t index = function.declaration_line - size_t{1};
  // GCC gives the line of the class, which may be before that of the member.
  if (index < lines.size() && llvm::StringRef(lines[index]).rtrim().take_back(2) == "::") ++index;
  // A macro may make a name that is on no line, or only on those that use it.
  if (name.empty() || (index < lines.size() && has_name(lines[index])) ||
      std::ranges::none_of(lines, has_name))
    return mismatch;
  return {mismatch.weight ? Mismatch::kProof : Mismatch::kDoubt,
          fmt::format("does not have {} on line {}", name, function.declaration_line)};
}

}  // namespace

SourceFiles::Found SourceFiles::Find(const SourceFile& file, const DebugFunction::Scope& function,
                                     std::span<const Place> code,
                                     const std::filesystem::path& binary) {
  const auto [entry, is_new] = files_.try_emplace({file.path, file.md5});
  if (is_new) entry->second = Read(file);
  const auto& [sources, problem] = entry->second;
  if (sources.empty()) return {.problem = problem};
  if (!file.md5.empty()) return {&sources[0]};

  const Source* best = nullptr;
  Mismatch least;
  for (const Source& source : sources) {
    Mismatch mismatch = MismatchOf(source.lines, function, code);
    if (best && mismatch.weight >= least.weight) continue;
    best = &source;
    least = std::move(mismatch);
  }
  if (least.weight == Mismatch::kProof) {
    return {.problem = fmt::format("{} has changed since it was compiled: it {}. Add the version "
                                   "that was compiled with --source-dir",
                                   best->path.native(), least.sign)};
  }
  // The date of a copy says nothing.
  if (std::error_code error; !least.weight &&
                             std::filesystem::equivalent(best->path, file.path, error) &&
                             IsNewer(best->path, binary))
    least = {Mismatch::kDoubt, "is newer than the binary"};
  if (!least.weight) return {best};
  return {.source = best,
          .doubt = fmt::format("{} {}, and the debug info has no MD5 to check it by. If it has "
                               "changed, the counts are on the wrong lines: add the version that "
                               "was compiled with --source-dir",
                               best->path.native(), least.sign)};
}

SourceFiles::Candidates SourceFiles::Read(const SourceFile& file) {
  if (file.path.empty()) return {.problem = "the debug info names no source file for it"};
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

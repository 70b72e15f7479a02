#include "symbolize/lines/coverage.h"

#include <algorithm>
#include <filesystem>

#include "io/error.h"
#include "symbolize/lines/line_counts.h"

namespace etmprof {

namespace {

// Adds the functions of one unit.
class UnitAdder {
 public:
  UnitAdder(Coverage& coverage, const LineTable& table, DebugInfo& debug_info)
      : coverage_(coverage), table_(table), debug_info_(debug_info) {}

  void Add(const DebugFunction& function) {
    const LineCounts counts = table_.Of(function);
    std::vector<bool> has_run(function.scopes.size()), has_code(function.scopes.size());
    for (const LineCounts::Line& line : counts.lines) {
      AddTo(FileNamed(debug_info_.FileNumbered(function, line.file)).lines[line.line], line.count);
      has_code[line.scope] = true;
      has_run[line.scope] = has_run[line.scope] || line.count;
    }
    for (const auto& [file, line, taken, not_taken] : counts.branches)
      FileNamed(debug_info_.FileNumbered(function, file))
          .branches[line]
          .emplace_back(taken, not_taken);
    for (uint32_t scope = 0; scope < function.scopes.size(); ++scope) {
      if (!has_code[scope] || function.scopes[scope].name.empty() || function.scopes[scope].is_part)
        continue;
      // It may have been running since before the trace began.
      const bool is_whole = scope || function.entry;
      if (is_whole)
        AddTo(Declared(function, scope).entries,
              std::max<uint64_t>(counts.entries[scope], has_run[scope]));
    }
  }

 private:
  Coverage::File& FileNamed(const SourceFile& source) {
    Coverage::File*& file = files_[&source];
    if (!file) file = &coverage_.files[std::filesystem::path(source.path).lexically_normal()];
    return *file;
  }

  Coverage::Function& Declared(const DebugFunction& function, uint32_t scope) {
    const std::string_view name = function.scopes[scope].name;
    const uint32_t line = function.scopes[scope].declaration_line;
    Coverage::Function*& known = functions_[{name, line}];
    if (!known) {
      Coverage::File& file = FileNamed(debug_info_.FileOf(function, scope));
      known =
          &file.functions.try_emplace(std::string(WithoutUniqueSuffix(name)), line).first->second;
    }
    return *known;
  }

  Coverage& coverage_;
  const LineTable& table_;
  DebugInfo& debug_info_;
  std::map<const SourceFile*, Coverage::File*> files_;
  std::map<std::pair<std::string_view, uint32_t>, Coverage::Function*> functions_;
};

}  // namespace

size_t Coverage::File::LinesRun() const {
  return std::ranges::count_if(lines, [](const auto& line) { return line.second > 0; });
}

size_t Coverage::File::FunctionsRun() const {
  return std::ranges::count_if(functions,
                               [](const auto& function) { return function.second.entries > 0; });
}

void Coverage::Add(const Execution& execution, const DebugFiles& debug_files) {
  DebugInfo debug_info(debug_files, execution.symbols(), DebugInfo::Need::kNames);
  const LineTable table(execution);
  for (const auto& unit : debug_info.Units()) {
    UnitAdder adder(*this, table, debug_info);
    for (const DebugInfo::Interval& interval : unit) {
      for (const DebugFunction* function : debug_info.FunctionsIn(interval)) adder.Add(*function);
    }
    debug_info.Forget();
  }
  problems.insert(debug_info.problems().begin(), debug_info.problems().end());
  std::erase_if(files,
                [](const auto& file) { return file.first.empty() || file.second.lines.empty(); });
}

size_t Coverage::Lines() const {
  size_t lines = 0;
  for (const auto& [path, file] : files) lines += file.lines.size();
  return lines;
}

size_t Coverage::LinesRun() const {
  size_t lines = 0;
  for (const auto& [path, file] : files) lines += file.LinesRun();
  return lines;
}

void RequireOneBuildEach(std::span<const Section* const> sections) {
  std::map<std::string, const Section*> by_name;
  for (const Section* section : sections) {
    const auto [other, is_new] =
        by_name.emplace(std::filesystem::path(section->label.path).filename(), section);
    if (is_new) continue;
    throw Error(
        "{} and {} may have different lines, so they cannot share their coverage. "
        "Choose one with --build-id",
        Describe(other->second->label), Describe(section->label));
  }
}

void RequireCoverage(const Section& section, const Binary& binary) {
  if (section.HasSamples()) {
    throw Error(
        "has samples, which miss code that runs seldom, so they give no coverage. "
        "Record with ETM, or with `etmprof record --qemu`");
  }
  if (!binary.debug)
    throw Error(
        "has no debug info in {}. Build it with -g, and add the unstripped file with --symdir",
        binary.code->path());
}

}  // namespace etmprof

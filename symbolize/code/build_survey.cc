#include "symbolize/code/build_survey.h"

#include <algorithm>

namespace etmprof {
namespace {

double BytesExecuted(const Execution::Run& run, const DebugFunction::Span& span) {
  return static_cast<double>(run.count) *
         static_cast<double>(std::min(run.end, span.end) - std::max(run.first, span.first));
}

double CodeIn(const DebugFunction& function, const Execution& execution) {
  double code = 0;
  for (const auto spans : function.Stretches())
    code += static_cast<double>(execution.BytesExecuted(spans.front().first, spans.back().end));
  return code;
}

double CodeOnUnevenLines(const DebugFunction& function, const Execution& execution) {
  struct Line {
    double code = 0;
    uint64_t least = UINT64_MAX, most = 0;
  };
  std::map<std::pair<uint32_t, uint32_t>, Line> lines;
  for (const DebugFunction::Span& span : function.spans) {
    if (!span.line) continue;
    Line& line = lines[{span.scope, span.line}];
    const uint64_t count = execution.CountAt(span.first);
    line.least = std::min(line.least, count);
    line.most = std::max(line.most, count);
    for (const Execution::Run& run : execution.RunsIn(span.first, span.end))
      line.code += BytesExecuted(run, span);
  }
  double code = 0;
  for (const auto& [place, line] : lines) code += line.least == line.most ? 0 : line.code;
  return code;
}

bool HasDiscriminators(const DebugFunction* function) {
  return std::ranges::any_of(function->spans, &DebugFunction::Span::discriminator) ||
         std::ranges::any_of(function->scopes, &DebugFunction::Scope::call_discriminator);
}

}  // namespace

void BuildSurvey::AddUnit(std::span<const DebugFunction* const> functions,
                          const Execution& execution) {
  const bool has_discriminators = std::ranges::any_of(functions, HasDiscriminators);
  for (const DebugFunction* function : functions) {
    const double code = CodeIn(*function, execution);
    code_by_compiler_[function->compiler] += code;
    AddIndirectCalls(*function, execution);
    if (function->compiler.family != Compiler::Family::kClang) continue;
    code_by_name_[function->scopes[0].name][function->scopes[0].declaration_line] += code;
    if (!has_discriminators)
      code_without_discriminators_ += CodeOnUnevenLines(*function, execution);
  }
}

void BuildSurvey::AddIndirectCalls(const DebugFunction& function, const Execution& execution) {
  const bool is_clang = function.compiler.family == Compiler::Family::kClang;
  for (const auto spans : function.Stretches()) {
    for (const Execution::Jump& jump : execution.JumpsFrom(spans.front().first, spans.back().end)) {
      const Instruction instruction = execution.InstructionAt(*jump.from);
      if (instruction.kind != Instruction::Kind::kIndirect || !instruction.is_call) continue;
      indirect_calls_ += static_cast<double>(jump.count);
      if (is_clang && !function.SpanAt(*jump.from).line)
        indirect_calls_without_line_ += static_cast<double>(jump.count);
    }
  }
}

void BuildSurvey::Add(const BuildSurvey& other) {
  for (const auto& [compiler, code] : other.code_by_compiler_) code_by_compiler_[compiler] += code;
  indirect_calls_ += other.indirect_calls_;
  indirect_calls_without_line_ += other.indirect_calls_without_line_;
  code_without_discriminators_ += other.code_without_discriminators_;
  for (const auto& [name, namesakes] : other.code_by_name_) {
    for (const auto& [line, code] : namesakes) code_by_name_[name][line] += code;
  }
}

BuildSurvey::BlindSpots BuildSurvey::blind_spots() const {
  double all = 0, in_namesakes = 0;
  for (const auto& entry : code_by_compiler_) all += entry.second;
  for (const auto& [name, namesakes] : code_by_name_) {
    for (const auto& entry : namesakes) in_namesakes += namesakes.size() > 1 ? entry.second : 0;
  }
  all = std::max(all, 1.0);
  return {indirect_calls_without_line_ / std::max(indirect_calls_, 1.0),
          code_without_discriminators_ / all, in_namesakes / all};
}

}  // namespace etmprof

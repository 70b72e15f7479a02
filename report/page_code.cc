#include "report/page_code.h"

#include <map>
#include <tuple>

#include "report/json.h"
#include "report/wording.h"

namespace etmprof {
namespace {

constexpr size_t kMostBytes = 12 << 20, kMostInlinedBytes = 2 << 20;
constexpr uint64_t kLargestFunction = 256 << 10;

Json WithoutLastNulls(Json row) {
  while (row.back().is_null()) row.erase(row.size() - 1);
  return row;
}

Json WaysJson(const Annotation::Line& row) {
  return row.TakenShare() ? Json::array({row.taken, row.not_taken}) : Json();
}

// page/code.js reads the rows.
Json SourceJson(const Annotation& annotation) {
  Json json = {{"file", annotation.source_file},
               {"problem", annotation.source_problem},
               {"caution", annotation.source_caution}};
  json["source"] = Each(annotation.source, [](const Annotation::Line& row) {
    return WithoutLastNulls(Json::array({row.place, row.text, OrNull(row.count), WaysJson(row)}));
  });
  return json;
}

Json CodeJson(const Annotation& annotation, const FunctionSymbol& function) {
  std::map<std::string_view, size_t> numbers;
  Json inlined = Json::array();
  const auto number_of = [&](std::string_view symbol) {
    const auto [entry, is_new] = numbers.try_emplace(symbol, inlined.size());
    if (is_new) inlined.push_back(ShortName(Demangled(symbol)));
    return entry->second;
  };
  Json json = SourceJson(annotation);
  json["instructions"] = Each(annotation.instructions, [&](const Annotation::Line& row) {
    const bool stays = row.target >= function.address && row.target < function.end();
    return WithoutLastNulls(
        Json::array({row.place - function.address.value, row.text, OrNull(row.count), row.line,
                     row.inlined.empty() ? Json() : Json(number_of(row.inlined)), WaysJson(row),
                     stays ? Json(*row.target - function.address) : Json()}));
  });
  json["inlined"] = std::move(inlined);
  return json;
}

}  // namespace

std::vector<std::optional<size_t>> PageCode::Add(const Overview& overview, const CodeChoice& choice,
                                                 double share) {
  std::vector<std::optional<size_t>> lines(overview.functions.size());
  const auto add = [&](size_t index) {
    if (lines[index]) return;
    const Overview::Function& function = overview.functions[index];
    const Annotation annotation =
        annotator_.Annotate(*overview.binaries[function.binary].examined, *function.symbol);
    text_ += JsonText(CodeJson(annotation, *function.symbol), -1);
    lines[index] = lines_++;
  };
  std::ranges::for_each(choice.named, add);
  const size_t bound = text_.size() + static_cast<size_t>(share * kMostBytes);
  size_t added = 0;
  for (const size_t index : choice.wanted) {
    if (choice.most_functions ? added == *choice.most_functions : text_.size() >= bound) break;
    const FunctionSymbol* symbol = overview.functions[index].symbol;
    if (!symbol || (!choice.most_functions && symbol->size > kLargestFunction)) continue;
    add(index);
    ++added;
  }
  return lines;
}

std::vector<std::optional<size_t>> PageCode::AddInlined(const Overview& overview,
                                                        const StackTotals& stacks,
                                                        std::optional<size_t> most_functions) {
  std::map<std::tuple<size_t, std::string_view, uint32_t>, size_t> frames;
  for (size_t i = 0; i < stacks.functions.size(); ++i) {
    const CallTree::Function& named = stacks.tree.functions[i];
    if (const StackTotals::Function& frame = stacks.functions[i]; frame.binary && !frame.flat)
      frames.try_emplace({*frame.binary, named.linkage_name, named.line}, i);
  }
  std::vector<std::optional<size_t>> lines(stacks.functions.size());
  const size_t bound = text_.size() + kMostInlinedBytes;
  size_t added = 0;
  for (const InlinedFunction& function : InlinedFunctionsOf(overview)) {
    if (most_functions ? added == *most_functions : text_.size() >= bound) break;
    const auto frame = frames.find({function.binary, function.symbol, function.declaration_line});
    if (frame == frames.end()) continue;
    ExaminedBinary& binary = *overview.binaries[function.binary].examined;
    text_ +=
        JsonText(SourceJson(annotator_.Annotate(binary, function, Annotator::Wanted::kSource)), -1);
    lines[frame->second] = lines_++;
    ++added;
  }
  return lines;
}

}  // namespace etmprof

#include "pipeline/pipeline.h"

#include <algorithm>

#include "pipeline/find_inputs.h"

namespace etmprof {
namespace {

void SumBuildsOfOneFile(BranchList& list, BinaryFinder& finder) {
  for (Section& section : list.TakeSections()) {
    if (const auto& file = finder.Find(section.label.name()).code)
      section.label.build_id = file->build_id();
    list.Add(std::move(section));
  }
}

}  // namespace

Pipeline::Pipeline(Plan plan, Observer observer)
    : plan_(std::move(plan)),
      observer_(std::move(observer)),
      store_(plan_.request.output, observer_.on_note),
      found_(FindInputs(plan_, store_)),
      guard_(plan_, store_, found_.inputs),
      outputs_(store_, guard_),
      stages_(plan_, guard_, observer_) {
  if (guard_.IsOutputReadUnasked()) {
    observer_.on_warning(fmt::format(
        "the earlier {} is among the inputs, so its counts are added again", request().output));
  }
}

// Inputs are sorted so that a list comes before those that it holds, but not those in archives.
InputSum::Result Pipeline::SumInputs() {
  try {
    return InputSum(plan_, store_, stages_, observer_).Run(inputs());
  } catch (const PartialOverlap&) {
    std::vector<OpenedInput> sums = FindSums(inputs());
    if (std::ranges::none_of(sums, [](const auto& sum) { return IsArchiveMember(sum.input.path); }))
      throw;
    stages_.TakeBacklog();
    return InputSum(plan_, store_, stages_, observer_).Run(inputs(), std::move(sums));
  }
}

StoredList Pipeline::Sum() {
  auto [sum, counts, has_news] = SumInputs();
  const auto [rolling, is_aged] = RollingLists();
  // With no other input, ageing or trimming is all that is asked.
  is_rerun_ = !has_news && !rolling.empty() && rolling.size() < inputs().size();
  if (is_rerun_ && is_aged) {
    observer_.on_note("No input is new, so nothing is aged.");
    sum = InputSum(plan_, store_, stages_, observer_).Run(rolling).sum;
  }
  process_.RequireNoFileWasCut();

  input_counts_ = std::move(counts);
  std::ranges::copy(found_.passed_over, std::back_inserter(input_counts_.passed_over));
  std::ranges::sort(input_counts_.passed_over);
  if (request().sums_builds) SumBuildsOfOneFile(sum.counts, finder());
  for (Section& section : sum.counts.sections()) section.contexts.Cut(Contexts::kMostRows);
  return std::move(sum);
}

std::pair<std::vector<NamedInput>, bool> Pipeline::RollingLists() const {
  std::vector<NamedInput> lists;
  bool is_weighted = false;
  for (const NamedInput& input : inputs()) {
    if (!plan_.writes_list() || !store_.Holds(input.path)) continue;
    lists.push_back({input.path});
    is_weighted |= input.weight.numerator != input.weight.denominator;
  }
  return {lists, is_weighted};
}

void Pipeline::List(const Listing& listing) {
  ForEachInput([&](Input input) { stages_.List(std::move(input), listing); });
}

void Pipeline::ForEachInput(const std::function<void(Input)>& take) const {
  for (const NamedInput& named : inputs()) {
    OpenInputs(named.path, [&](Input input) {
      const std::string name = input.path;
      Naming(name, [&] { take(std::move(input)); });
    });
  }
}

}  // namespace etmprof

#include "store/held_part.h"

#include <algorithm>
#include <utility>

#include "io/digest.h"

namespace etmprof {
namespace {

using Builds = HeldPart::Builds;

Builds Complement(Builds builds) { return {!builds.is_all_but, std::move(builds.keys)}; }

Builds Union(const Builds& one, const Builds& other) {
  Builds both{one.is_all_but || other.is_all_but};
  for (const Builds* builds : {&one, &other}) {
    for (const std::string& key : builds->keys) {
      if ((one.Has(key) || other.Has(key)) != both.is_all_but) both.keys.insert(key);
    }
  }
  return both;
}

// So that one part has one spelling, however it was put together.
void DropRedundantTerms(HeldPart& part) {
  const auto all = part.terms;
  std::erase_if(part.terms, [&](const auto& term) {
    return std::ranges::any_of(all, [&](const auto& wider) {
      return wider.first != term.first && std::ranges::includes(term.first, wider.first) &&
             Union(wider.second, term.second) == wider.second;
    });
  });
}

}  // namespace

std::string BuildKey(const SectionLabel& label) {
  if (!label.build_id.empty()) return label.build_id;
  return "x" + Digest::Of({AsBytes(label.path)}).Text();
}

bool HeldPart::Has(const SectionLabel& label) const {
  return std::ranges::any_of(terms, [&](const auto& term) {
    return term.second.Has(BuildKey(label)) &&
           std::ranges::all_of(term.first, [&](const auto& choice) { return choice.Has(label); });
  });
}

bool HeldPart::HasTotals() const {
  return std::ranges::any_of(terms,
                             [](const auto& term) { return term.second.Has(Builds::kTotals); });
}

bool HeldPart::Covers(const HeldPart& other) const {
  HeldPart both = *this;
  both.Add(other);
  return both == *this;
}

void HeldPart::Add(const HeldPart& other) {
  for (const auto& [choices, builds] : other.terms) {
    Builds& own = terms.try_emplace(choices, builds).first->second;
    own = Union(own, builds);
  }
  DropRedundantTerms(*this);
}

void HeldPart::Keep(const BinaryChoice& choice) {
  if (choice.IsEverything()) return;
  for (const auto& [choices, builds] : std::exchange(terms, {})) {
    std::set<BinaryChoice> narrower = choices;
    narrower.insert(choice);
    Add({{{narrower, builds}}});
  }
}

void HeldPart::Keep(const Builds& builds) {
  for (auto& term : terms)
    term.second = Complement(Union(Complement(term.second), Complement(builds)));
  DropRedundantTerms(*this);
}

}  // namespace etmprof

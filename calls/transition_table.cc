#include "calls/transition_table.h"

#include <algorithm>
#include <numeric>

namespace etmprof {

namespace {

// Modulo 2^32, by Newton's method, each step of which doubles the bits that are right.
uint32_t InverseOf(uint32_t odd) {
  uint32_t inverse = odd;
  for (int step = 0; step < 4; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

}  // namespace

void TransitionTable::Add(const Transition& transition) {
  if (3 * ++size_ > slots_.size() && slots_.size() < kMostSlots) {
    shift_ -= 2;
    const std::vector<Transition> old =
        std::exchange(slots_, std::vector<Transition>(4 * slots_.size()));
    // The busy ones first, so that they get their own slots.
    for (const bool is_busy : {true, false}) {
      for (const Transition& known : old) {
        if (known.stack != kFree && (known.count > 2) == is_busy) Put(known);
      }
    }
  }
  Put(transition);
  if (HashChange& change = changes_[transition.element]; !change.factor) {
    const auto &before = stacks_.nodes()[transition.stack],
               &after = stacks_.nodes()[transition.next];
    change.factor = after.power * InverseOf(before.power);
    change.term = after.hash - before.hash * change.factor;
  }
}

void TransitionTable::Put(const Transition& transition) {
  size_t slot = HomeOf(HashOf(transition.stack), transition.element, shift_);
  while (slots_[slot].stack != kFree) slot = (slot + 1) & (slots_.size() - 1);
  slots_[slot] = transition;
}

std::vector<TransitionTable::Transition> TransitionTable::Drain() {
  std::vector<uint32_t> places(changes_.size() + 1);
  for (const Transition& transition : slots_)
    places[transition.element + 1] += transition.count != 0;
  std::partial_sum(places.begin(), places.end(), places.begin());
  std::vector<Transition> counted(places.back());
  for (Transition& transition : slots_) {
    if (transition.count) counted[places[transition.element]++] = transition;
    transition = {};
  }
  size_ = taken_ = 0;
  return counted;
}

}  // namespace etmprof

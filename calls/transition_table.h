#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "calls/journal.h"

namespace etmprof {

// Remembers which stack an element leads to from a stack, and counts how often it did. Each lookup
// needs the answer of the one before, so an answer lies in the slot itself, where one load finds
// it.
class TransitionTable {
 public:
  struct Transition {
    uint32_t stack = kFree;
    Journal::Word element = 0;
    uint32_t next = 0;
    int32_t count = 0;
  };

  // Takes known transitions from `words[at]` on, for as long as there are any, and adds `count` to
  // each.
  void Run(std::span<const Journal::Word> words, int32_t count, size_t& at, uint32_t& stack) {
    Transition* const slots = slots_.data();
    const size_t mask = slots_.size() - 1;
    const int shift = shift_;
    uint32_t current = stack;
    size_t i = at;
    for (; i < words.size(); ++i) {
      size_t slot = HomeOf(current, words[i], shift);
      while (!Holds(slots[slot], current, words[i]) && slots[slot].stack != kFree) [[unlikely]]
        slot = (slot + 1) & mask;
      if (slots[slot].stack == kFree) [[unlikely]]
        break;
      slots[slot].count += count;
      current = slots[slot].next;
    }
    taken_ += i - std::exchange(at, i);
    stack = current;
  }

  // Whether it must be drained before so many more transitions are taken and one is added.
  bool IsFull(size_t transitions) const {
    return 2 * size_ >= kMostSlots || taken_ + transitions > INT32_MAX;
  }
  void Add(const Transition& transition) {
    if (3 * ++size_ > slots_.size() && slots_.size() < kMostSlots) {
      --shift_;
      for (const Transition& old :
           std::exchange(slots_, std::vector<Transition>(2 * slots_.size()))) {
        if (old.stack != kFree) Put(old);
      }
    }
    Put(transition);
  }

  // Calls `take` with each transition that was counted, and forgets them all.
  void Drain(const auto& take) {
    for (Transition& transition : slots_) {
      if (transition.count) take(transition);
      transition = {};
    }
    size_ = taken_ = 0;
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;
  static constexpr size_t kFewestSlots = 1 << 10, kMostSlots = 1 << 20;

  static size_t HomeOf(uint32_t stack, Journal::Word element, int shift) {
    return (stack * 0x9e3779b97f4a7c15 + element * 0xd6e8feb86659fd93) >> shift;
  }
  static bool Holds(const Transition& transition, uint32_t stack, Journal::Word element) {
    return ((transition.stack ^ stack) | (transition.element ^ element)) == 0;
  }
  void Put(const Transition& transition) {
    size_t slot = HomeOf(transition.stack, transition.element, shift_);
    while (slots_[slot].stack != kFree) slot = (slot + 1) & (slots_.size() - 1);
    slots_[slot] = transition;
  }

  std::vector<Transition> slots_ = std::vector<Transition>(kFewestSlots);
  int shift_ = 64 - std::countr_zero(kFewestSlots);
  size_t size_ = 0, taken_ = 0;
};

}  // namespace etmprof

#pragma once

#include <bit>
#include <span>
#include <vector>

#include "calls/journal.h"
#include "calls/shadow_stack.h"

namespace etmprof {

// Remembers which stack an element leads to from a stack, and counts how often it did.
//
// If each lookup needed the answer of the one before, they would all wait for memory in turn. But a
// stack's hash is a polynomial of its frames, and an element nearly always pushes and pops the same
// frames. So one multiplication gives the next hash, and the CPU looks many slots up at once.
class TransitionTable {
 public:
  using Stack = ShadowStacks::Stack;

  struct Transition {
    Stack stack = kFree;
    Journal::Word element = 0;
    Stack next : 31 = 0;
    bool enters : 1 = false;  // The element's last branch enters a function.
    int32_t count = 0;
  };

  TransitionTable(const ShadowStacks& stacks, size_t elements)
      : stacks_(stacks), changes_(elements + 1) {}

  // Takes known transitions from `words[at]` on, for as long as there are any. It adds `count` to
  // each, and calls `take` with the stack that it leads to.
  void Run(std::span<const Journal::Word> words, int32_t count, size_t& at, Stack& stack,
           const auto& take) {
    Transition* const slots = slots_.data();
    const HashChange* const changes = changes_.data();
    const size_t mask = slots_.size() - 1;
    const int shift = shift_;
    Stack current = stack;
    uint32_t hash = HashOf(current);
    size_t i = at;
    while (i < words.size()) {
      size_t slot = HomeOf(hash, words[i], shift);
      while (!Holds(slots[slot], current, words[i]) && slots[slot].stack != kFree) [[unlikely]]
        slot = (slot + 1) & mask;
      if (slots[slot].stack == kFree) [[unlikely]] {
        // The element may have changed this stack in another way than foreseen.
        if (std::exchange(hash, HashOf(current)) == HashOf(current)) break;
        continue;
      }
      slots[slot].count += count;
      take(current = slots[slot].next);
      hash = hash * changes[words[i]].factor + changes[words[i]].term;
      ++i;
    }
    taken_ += i - std::exchange(at, i);
    stack = current;
  }

  // Whether it must be drained before so many more transitions are taken and one is added.
  bool IsFull(size_t transitions) const {
    return 2 * size_ >= kMostSlots || taken_ + size_ + transitions >= INT32_MAX;
  }
  void Add(const Transition& transition);
  // Those that were counted, by element. It forgets them all.
  std::vector<Transition> Drain();

 private:
  static constexpr Stack kFree = UINT32_MAX;
  static constexpr size_t kFewestSlots = 1 << 10, kMostSlots = 1 << 20;

  struct HashChange {
    uint32_t factor = 0, term = 0;
  };

  uint32_t HashOf(Stack stack) const { return stacks_.nodes()[stack].hash; }
  static size_t HomeOf(uint32_t hash, Journal::Word element, int shift) {
    return (hash * 0x9e3779b97f4a7c15 + element * 0xd6e8feb86659fd93) >> shift;
  }
  static bool Holds(const Transition& transition, Stack stack, Journal::Word element) {
    return ((transition.stack ^ stack) | (transition.element ^ element)) == 0;
  }
  void Put(const Transition& transition);

  const ShadowStacks& stacks_;
  std::vector<HashChange> changes_;  // By element.
  std::vector<Transition> slots_ = std::vector<Transition>(kFewestSlots);
  int shift_ = 64 - std::countr_zero(kFewestSlots);
  size_t size_ = 0, taken_ = 0;
};

}  // namespace etmprof

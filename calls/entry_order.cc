#include "calls/entry_order.h"

#include <absl/container/flat_hash_map.h>

namespace etmprof {

namespace {

constexpr size_t kBatchesInBlock = 4096;

}  // namespace

void EntryOrder::Add(CallId call, uint32_t recording, uint64_t order) {
  if (call.function >= open_.size()) open_.resize(call.function + 1);
  Batch& batch = open_[call.function];
  if (batch.first.chain != call.chain || batch.order != order || batch.calls == UINT32_MAX ||
      !batch.calls) {
    if (batch.calls) closed_.push_back(batch);
    batch = {call, order, recording};
  }
  ++batch.calls;
  if (closed_.size() < kBatchesInBlock) return;
  file_.Append(std::as_bytes(std::span(closed_)));
  closed_.clear();
  ++blocks_;
}

// Each function's come as they were added.
void EntryOrder::ForEachBatch(const auto& take) const {
  std::vector<Batch> block(kBatchesInBlock);
  for (uint64_t i = 0; i < blocks_; ++i) {
    file_.Read(i * kBatchesInBlock * sizeof(Batch), std::as_writable_bytes(std::span(block)));
    for (const Batch& batch : block) take(batch);
  }
  for (const Batch& batch : closed_) take(batch);
  for (const Batch& batch : open_) take(batch);
}

std::vector<uint64_t> EntryOrder::NumbersOf(std::span<const CallId> calls) {
  absl::flat_hash_map<FunctionId, std::vector<size_t>> wanted;
  for (size_t i = 0; i < calls.size(); ++i) wanted[calls[i].function].push_back(i);
  std::vector<Key> keys(calls.size());
  ForEachBatch([&](const Batch& batch) {
    for (const size_t i : wanted[batch.first.function]) {
      if (batch.calls && batch.first <= calls[i]) keys[i] = batch.key();
    }
  });
  std::vector<uint64_t> numbers(calls.size(), 1);
  ForEachBatch([&](const Batch& batch) {
    for (const size_t i : wanted[batch.first.function]) {
      const CallId& call = calls[i];
      if (batch.key() > keys[i] || (batch.key() == keys[i] && batch.first > call)) continue;
      const bool is_near = batch.key() == keys[i] && batch.first.chain == call.chain;
      numbers[i] += is_near ? std::min<uint64_t>(batch.calls, call.ordinal - batch.first.ordinal)
                            : batch.calls;
    }
  });
  return numbers;
}

std::optional<CallId> EntryOrder::Numbered(uint64_t number, FunctionId function) {
  // Each round halves the span of keys, and draws it in to those that there are.
  Key low = 0, high = ~Key{0};
  while (low < high) {
    const Key middle = low + (high - low) / 2;
    Key below = low, above = high;
    uint64_t calls = 0;
    ForEachBatch([&](const Batch& batch) {
      if (batch.first.function != function || !batch.calls) return;
      if (batch.key() > middle) {
        above = std::min(above, batch.key());
      } else {
        below = std::max(below, batch.key());
        calls += batch.calls;
      }
    });
    if (calls < number) {
      low = above;
    } else {
      high = below;
    }
  }
  ForEachBatch([&](const Batch& batch) {
    if (batch.first.function == function && batch.key() < low) number -= batch.calls;
  });
  std::optional<CallId> found;
  ForEachBatch([&](const Batch& batch) {
    if (found || batch.first.function != function || batch.key() != low) return;
    if (number <= batch.calls)
      found = {function, batch.first.chain, batch.first.ordinal + number - 1};
    number -= batch.calls;
  });
  return found;
}

}  // namespace etmprof

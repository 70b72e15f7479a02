#pragma once

#include <vector>

#include "io/bytes.h"

namespace etmprof {

// A binary's instructions, by the addresses that its section uses.
//
// Those may be file offsets, and then two parts need not lie as far apart as they do in memory. So
// each part also has its address as linked, and all that measures between parts goes by that.
class Code {
 public:
  // Where two parts overlap, the one added first wins.
  void Add(uint64_t start, SharedBytes bytes) { Add(start, std::move(bytes), start); }
  void Add(uint64_t start, SharedBytes bytes, uint64_t linked) {
    parts_.push_back({start, std::move(bytes), linked});
    has_one_slide_ &= linked - start == parts_[0].linked - parts_[0].start;
  }

  // The bytes from `address` to the end of its part; none if there is no code at that address.
  Bytes From(uint64_t address) const {
    const Part* part = PartAt(address);
    return part ? part->bytes.view.subspan(address - part->start) : Bytes();
  }

  // How far `to` lies after `from` in memory.
  uint64_t Distance(uint64_t from, uint64_t to) const {
    const Part *first = PartAt(from), *second = PartAt(to);
    return first && second ? second->Linked(to) - first->Linked(from) : to - from;
  }
  // Differs from the address in memory by the same amount in all parts.
  uint64_t Linked(uint64_t address) const {
    const Part* part = PartAt(address);
    return part ? part->Linked(address) : address;
  }

  // What lies `distance` after `from` in memory. If that is no code, nor is the result.
  uint64_t After(uint64_t from, uint64_t distance) const {
    if (has_one_slide_) return from + distance;
    const uint64_t linked = Linked(from) + distance;
    for (const Part& part : parts_) {
      if (linked - part.linked < part.bytes.view.size()) return part.start + (linked - part.linked);
    }
    uint64_t nowhere = from + distance;
    while (!From(nowhere).empty()) nowhere += (From(nowhere).size() + 3) / 4 * 4;
    return nowhere;
  }

 private:
  struct Part {
    uint64_t start;
    SharedBytes bytes;
    uint64_t linked;

    uint64_t Linked(uint64_t address) const { return linked + (address - start); }
  };

  const Part* PartAt(uint64_t address) const {
    for (const Part& part : parts_) {
      if (address - part.start < part.bytes.view.size()) return &part;
    }
    return nullptr;
  }

  std::vector<Part> parts_;
  bool has_one_slide_ = true;
};

}  // namespace etmprof

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tracegen {

// Packs the bytes of several trace IDs into CoreSight's 16-byte frames.
class Formatter {
 public:
  // What a driver writes over the first frame after a wrap.
  static constexpr std::string_view kBarrier =
      "\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f";

  size_t size() const { return items_.size(); }
  void Add(uint8_t id, std::string_view bytes);
  // Pads the last frame.
  std::string TakeFrames();

 private:
  struct Item {
    uint8_t id, data;
  };
  std::vector<Item> items_;
};

}  // namespace tracegen

#include "tests/tracegen/formatter.h"

#include <array>

namespace tracegen {

void Formatter::Add(uint8_t id, std::string_view bytes) {
  for (const uint8_t byte : bytes) items_.push_back({id, byte});
}

// An even byte holds an ID (low bit set), or data whose low bit moves to byte 15. For an ID, the
// bit in byte 15 says that the next byte still belongs to the previous ID. ID 0 is padding.
std::string Formatter::TakeFrames() {
  const auto item = [this](size_t i) { return i < items_.size() ? items_[i] : Item{0, 0}; };
  std::string frames;
  uint8_t id = 0xff;
  for (size_t i = 0; i < items_.size();) {
    // Formatters repeat the ID now and then, for readers that missed the start.
    if (frames.size() % 256 == 16) id = 0xff;
    std::array<uint8_t, 16> frame{};
    for (size_t pair = 0; pair < 8; ++pair) {
      const bool is_last = pair == 7;
      const bool changes_now = item(i).id != id;
      bool flag = false;
      if (changes_now || (!is_last && item(i + 1).id != id)) {
        id = item(changes_now ? i : i + 1).id;
        frame[2 * pair] = id << 1 | 1;
        flag = !changes_now;
      } else {
        flag = item(i).data & 1;
        frame[2 * pair] = item(i++).data & 0xfe;
      }
      if (!is_last) frame[2 * pair + 1] = item(i++).data;
      frame[15] |= flag << pair;
    }
    frames.append(frame.begin(), frame.end());
  }
  items_.clear();
  return frames;
}

}  // namespace tracegen

#include "router.h"

void Receive(uint64_t& state, Batch& batch) {
  for (Packet& packet : batch) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const uint32_t bits = state >> 32;
    const uint32_t protocol = bits % 100 < 95 ? 0 : 1 + bits / 100 % 2;
    packet = {protocol, 64 + (bits >> 8) % 1480, (bits >> 20) % 64, bits >> 26};
  }
}

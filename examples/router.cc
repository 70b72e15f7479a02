// A toy packet router with two things that a compiler cannot know without a profile: which checks
// usually pass, and which handler an indirect call usually reaches.
//   router SEED
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

struct Packet {
  uint32_t protocol;
  uint32_t length;
  uint32_t hops;
  uint32_t destination;
};

struct Totals {
  std::array<uint64_t, 4> ports;
  uint64_t dropped;
};

void Forward(const Packet& packet, Totals& totals) {
  totals.ports[packet.destination % 4] += packet.length;
}

void Broadcast(const Packet& packet, Totals& totals) {
  for (uint64_t& port : totals.ports) port += packet.length;
}

void Echo(const Packet& packet, Totals& totals) { totals.ports[0] += packet.hops; }

using Handler = void (*)(const Packet&, Totals&);
std::array<Handler, 3> handlers = {Forward, Broadcast, Echo};

[[gnu::noinline]] void Drop(const Packet& packet, Totals& totals) {
  totals.dropped += packet.length;
}

[[gnu::noinline]] void Fragment(Packet& packet, Totals& totals) {
  for (; packet.length > 1500; packet.length -= 1500) totals.ports[3] += 1520;
}

void Route(Packet packet, Totals& totals) {
  if (packet.length > 1500) Fragment(packet, totals);
  if (packet.hops < 2) {
    Drop(packet, totals);
    return;
  }
  handlers[packet.protocol](packet, totals);
}

Packet Receive(uint64_t& state) {
  state = state * 6364136223846793005 + 1442695040888963407;
  const uint32_t bits = state >> 32;
  const uint32_t protocol = bits % 100 < 95 ? 0 : 1 + bits / 100 % 2;
  return {protocol, 64 + (bits >> 8) % 1480, (bits >> 20) % 64, bits >> 26};
}

int main(int argc, char** argv) {
  uint64_t state = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1;
  Totals totals{};
  for (int i = 0; i < 200000; ++i) {
    Route(Receive(state), totals);
  }
  std::printf("sent %lu, dropped %lu\n",
              totals.ports[0] + totals.ports[1] + totals.ports[2] + totals.ports[3],
              totals.dropped);
}

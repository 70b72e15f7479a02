// Only a profile can say which checks usually pass, and which handler is usually called.
#include "router.h"

static void Forward(const Packet& packet, Totals& totals) {
  totals.ports[packet.destination % 4] += packet.length;
}

static void Broadcast(const Packet& packet, Totals& totals) {
  for (uint64_t& port : totals.ports) port += packet.length;
}

static void Echo(const Packet& packet, Totals& totals) { totals.ports[0] += packet.hops; }

using Handler = void (*)(const Packet&, Totals&);
std::array<Handler, 3> handlers = {Forward, Broadcast, Echo};

[[gnu::noinline]] static void Drop(const Packet& packet, Totals& totals) {
  totals.dropped += packet.length;
}

[[gnu::noinline]] static void Fragment(Packet& packet, Totals& totals) {
  for (; packet.length > 1500; packet.length -= 1500) totals.ports[3] += 1520;
}

static void RouteOne(Packet packet, Totals& totals) {
  if (packet.length > 1500) {
    Fragment(packet, totals);
  }
  if (packet.hops < 2) {
    Drop(packet, totals);
    return;
  }
  handlers[packet.protocol](packet, totals);
}

void Route(const Batch& batch, Totals& totals) {
  for (const Packet& packet : batch) RouteOne(packet, totals);
}

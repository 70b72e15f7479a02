// The toy packet router of ../router.cc, as a program and two libraries.
#pragma once

#include <array>
#include <cstdint>

struct Packet {
  uint32_t protocol;
  uint32_t length;
  uint32_t hops;
  uint32_t destination;
};

using Batch = std::array<Packet, 100>;

struct Totals {
  std::array<uint64_t, 4> ports;
  uint64_t dropped;
};

void Receive(uint64_t& state, Batch& batch);
void Route(const Batch& batch, Totals& totals);

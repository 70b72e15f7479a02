#pragma once

#include "etm/packets/packet.h"
#include "etm/packets/pieces.h"

namespace etmprof {

// The part of a piece that the fast engine leaves to OpenCSD, and why.
struct Declined {
  const char* feature;
  Piece rest;
};

// Null if the fast engine takes the packet.
inline const char* WhyDeclined(const Packet& packet) {
  if (packet.type == Packet::Type::kSourceAddress) return "source addresses";
  if (packet.type == Packet::Type::kTransaction) return "transactions";
  if (packet.is_thumb || (packet.context && !packet.context->is_aarch64)) return "AArch32 code";
  return nullptr;
}

}  // namespace etmprof

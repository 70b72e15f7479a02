#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include <functional>

#include "etm/packets/packet.h"
#include "io/bytes.h"
#include "recording/coresight/trace_unit.h"

namespace etmprof {

struct OpenCsdCallbacks {
  // The code from an address on; none where there is none.
  std::function<Bytes(RuntimeAddress)> read_code;
  // For ETMv4 and ETE: each packet, just before OpenCSD acts on it.
  std::function<void(const Packet&)> on_packet;
  // `offset` is that of the packet behind the element.
  std::function<void(const ocsd_generic_trace_elem&, size_t offset)> on_element;
  // OpenCSD gave up, and goes on from the next sync point.
  std::function<void()> on_failure;
  // Each packet of any protocol, in OpenCSD's words. May be null.
  std::function<void(size_t offset, std::string_view)> on_packet_text;
};

// Runs OpenCSD's full decoder over one stream of packets. Safe to call from several threads.
void RunOpenCsd(const TraceUnit& unit, Bytes packets, const OpenCsdCallbacks& callbacks);

}  // namespace etmprof

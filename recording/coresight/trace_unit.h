#pragma once

#include <cstddef>
#include <cstdint>

namespace etmprof {

// The IDs that a source may have: CoreSight Architecture Specification (Arm IHI 0029), "Special
// trace source IDs".
inline constexpr size_t kFirstTraceId = 0x01, kLastTraceId = 0x6f;

enum class Protocol { kEtmV3, kPtm, kEtmV4, kEte };

// One CPU's trace unit: the registers that say how to read its packets. Their fields are
// in the ETMv4 Architecture Specification (Arm IHI 0064), "Register Descriptions".
struct TraceUnit {
  Protocol protocol = Protocol::kEtmV4;
  bool m_profile = false;  // A microcontroller, whose exceptions are traced differently.

  // ETMv4 and ETE.
  uint32_t configr = 0;
  uint32_t idr0 = 0;
  uint32_t idr1 = 0;
  uint32_t idr2 = 0;
  uint32_t idr8 = 0;
  uint32_t devarch = 0;

  // ETMv3 and PTM.
  uint32_t etmcr = 0;
  uint32_t etmidr = 0;
  uint32_t etmccer = 0;

  bool is_ete() const { return protocol == Protocol::kEte; }
  bool has_v4_packets() const { return protocol == Protocol::kEtmV4 || is_ete(); }
  // 0x43 for ETMv4.3. ETE counts as 5.0.
  uint32_t version() const { return is_ete() ? 0x50 : idr1 >> 4 & 0xff; }

  static constexpr uint32_t kReturnStackBit = 1 << 12;
  bool uses_return_stack() const { return (configr & kReturnStackBit) != 0; }
  bool tells_time() const { return (configr & (1 << 4 | 1 << 11)) != 0; }
  bool thread_is_vmid() const { return (configr & (1 << 7 | 1 << 15)) != 0; }
  bool waits_make_atoms() const { return idr2 >> 31 && version() >= 0x43; }
  bool cycle_counts_commit() const { return !(idr0 >> 29 & 1 && idr0 >> 7 & 1); }
  bool speculates() const { return idr8 != 0; }
  int context_id_bytes() const { return (idr2 >> 5 & 31) == 4 ? 4 : 0; }
  int vmid_bytes() const {
    const uint32_t size = idr2 >> 10 & 31;
    return size == 1 || (version() > 0x40 && (size == 2 || size == 4)) ? size : 0;
  }

  // Null if each atom stands for one branch that really ran, so that the trace can be cut into
  // paths. Otherwise the feature that prevents it.
  const char* WhyNoPaths() const {
    if (protocol == Protocol::kEtmV3) return "ETMv3";
    if (protocol == Protocol::kPtm) return "PTM";
    if (m_profile) return "an M-profile core";
    if (speculates()) return "speculation";
    if (configr >> 13 & 3 && idr0 >> 15 & 3) return "Q elements";
    if (configr & (3 << 1 | 7 << 8 | 3 << 16)) return "data or conditional-instruction tracing";
    return nullptr;
  }
};

}  // namespace etmprof

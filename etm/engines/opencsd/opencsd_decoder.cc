#include "etm/engines/opencsd/opencsd_decoder.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "binary/instruction.h"
#include "etm/engines/opencsd/opencsd_guard.h"
#include "io/error.h"

namespace etmprof {
namespace {

Packet::Type TypeOf(const ocsd_etmv4_i_pkt& in) {
  using enum Packet::Type;
  switch (in.type) {
    case ETM4_PKT_I_NOTSYNC:
    case ETM4_PKT_I_INCOMPLETE_EOT: return kUnsynced;
    case ETM4_PKT_I_ASYNC: return kAsync;
    case ETM4_PKT_I_TRACE_INFO: return kTraceInfo;
    case ETM4_PKT_I_TRACE_ON: return kTraceOn;
    case ETM4_PKT_I_ATOM_F1:
    case ETM4_PKT_I_ATOM_F2:
    case ETM4_PKT_I_ATOM_F3:
    case ETM4_PKT_I_ATOM_F4:
    case ETM4_PKT_I_ATOM_F5:
    case ETM4_PKT_I_ATOM_F6: return kAtoms;
    case ETM4_PKT_I_ADDR_CTXT_L_32IS0:
    case ETM4_PKT_I_ADDR_CTXT_L_32IS1:
    case ETM4_PKT_I_ADDR_CTXT_L_64IS0:
    case ETM4_PKT_I_ADDR_CTXT_L_64IS1:
    case ETM4_PKT_I_ADDR_MATCH:
    case ETM4_PKT_I_ADDR_S_IS0:
    case ETM4_PKT_I_ADDR_S_IS1:
    case ETM4_PKT_I_ADDR_L_32IS0:
    case ETM4_PKT_I_ADDR_L_32IS1:
    case ETM4_PKT_I_ADDR_L_64IS0:
    case ETM4_PKT_I_ADDR_L_64IS1: return kAddress;
    case ETM4_PKT_I_CTXT: return in.context.updated ? kContext : kOther;
    case ETM4_PKT_I_EXCEPT: return kException;
    case ETM4_PKT_I_EXCEPT_RTN: return kExceptionReturn;
    case ETM4_PKT_I_OVERFLOW: return kOverflow;
    case ETM4_PKT_I_DISCARD: return kDiscard;
    case ETE_PKT_I_PE_RESET: return kReset;
    case ETE_PKT_I_SRC_ADDR_MATCH:
    case ETE_PKT_I_SRC_ADDR_S_IS0:
    case ETE_PKT_I_SRC_ADDR_S_IS1:
    case ETE_PKT_I_SRC_ADDR_L_32IS0:
    case ETE_PKT_I_SRC_ADDR_L_32IS1:
    case ETE_PKT_I_SRC_ADDR_L_64IS0:
    case ETE_PKT_I_SRC_ADDR_L_64IS1: return kSourceAddress;
    case ETE_PKT_I_TRANS_FAIL: return kTransaction;
    case ETM4_PKT_I_TIMESTAMP: return kTimestamp;
    case ETE_PKT_I_TS_MARKER: return kTimestampMarker;
    case ETM4_PKT_I_CCNT_F1:
    case ETM4_PKT_I_CCNT_F2:
    case ETM4_PKT_I_CCNT_F3: return kCycleCount;
    case ETM4_PKT_I_IGNORE: return kPadding;
    case ETM4_PKT_I_BAD_SEQUENCE:
    case ETM4_PKT_I_BAD_TRACEMODE:
    case ETM4_PKT_I_RESERVED:
    case ETM4_PKT_I_RESERVED_CFG: return kBad;
    default: return kOther;
  }
}

Packet Translate(const ocsd_etmv4_i_pkt& in, size_t offset, Bytes bytes) {
  Packet packet{.type = TypeOf(in),
                .offset = offset,
                .size = bytes.size(),
                .atom_bits = in.atom.En_bits,
                .atom_count = in.atom.num,
                .address = {in.v_addr.val},
                .is_thumb = in.v_addr_ISA != 0,
                .stopped_at_target = in.exception_info.addr_interp == 2,
                .timestamp = in.ts.timestamp};
  constexpr uint8_t kUnknownCount = 0x0f;
  if (packet.type == Packet::Type::kCycleCount && bytes[0] != kUnknownCount)
    packet.cycles = in.cycle_count;
  if (packet.type == Packet::Type::kTraceInfo) packet.cycles = in.cc_threshold;
  if (in.context.updated) {
    packet.context = {.exception_level = static_cast<uint8_t>(in.context.EL),
                      .is_aarch64 = in.context.SF != 0};
    if (in.context.updated_c) packet.context->context_id = in.context.ctxtID;
    if (in.context.updated_v) packet.context->vmid = in.context.VMID;
  }
  const bool is_junk = packet.type == Packet::Type::kUnsynced || packet.type == Packet::Type::kBad;
  if (is_junk && std::ranges::all_of(bytes, [](uint8_t b) { return b == 0 || b == 0x70; })) {
    // It is only padding, but the decoder loses its sync at a packet that it takes for bad.
    packet.type =
        packet.type == Packet::Type::kBad ? Packet::Type::kUnsynced : Packet::Type::kPadding;
    packet.size = 0;
  }
  return packet;
}

std::string PacketText(const TraceUnit& unit, const void* packet) {
  std::array<char, 256> text{};
  ocsd_pkt_str(unit.has_v4_packets()             ? OCSD_PROTOCOL_ETMV4I
               : unit.protocol == Protocol::kPtm ? OCSD_PROTOCOL_PTM
                                                 : OCSD_PROTOCOL_ETMV3,
               packet, text.data(), text.size());
  return text.data();
}

// OpenCSD's C functions call back through these. It would swallow an exception, so ours wait here.
struct Session {
  const OpenCsdCallbacks& callbacks;
  const TraceUnit& unit;
  mutable OpenCsdGuard guard{unit};
  mutable std::exception_ptr failure;

  template <class Call>
  static void Guarded(const void* context, const Call& call) {
    const auto& session = *static_cast<const Session*>(context);
    try {
      if (!session.failure) call(session.callbacks);
    } catch (...) {
      session.failure = std::current_exception();
    }
  }

  static uint32_t ReadCode(const void* context, ocsd_vaddr_t address, ocsd_mem_space_acc_t,
                           uint32_t wanted, uint8_t* out) {
    uint32_t size = 0;
    Guarded(context, [&](const OpenCsdCallbacks& callbacks) {
      const Bytes code = callbacks.read_code({address});
      size = std::min<size_t>(wanted, code.size());
      std::copy_n(code.begin(), size, out);
      // OpenCSD asks for four bytes even for a Thumb instruction that ends the code.
      if (size == 2 && wanted >= 4) {
        out[2] = out[3] = 0;
        size = 4;
      }
      // OpenCSD 1.3.3 would run past Armv8.1-M's branches. Given one instruction at a time, it
      // cannot cache any, so each read starts at one.
      if (static_cast<const Session*>(context)->unit.m_profile && size >= 4) {
        const uint32_t halfwords = AsArmV7(LoadUnaligned<uint32_t>(out));
        std::memcpy(out, &halfwords, size = sizeof halfwords);
      }
    });
    return size;
  }

  static void OnPacket(const void* context, ocsd_datapath_op_t op, ocsd_trc_index_t offset,
                       const void* packet, uint32_t size, const uint8_t* bytes) {
    if (op != OCSD_OP_DATA) return;
    const auto& session = *static_cast<const Session*>(context);
    bool is_admitted = true;
    Guarded(context, [&](const OpenCsdCallbacks& callbacks) {
      if (callbacks.on_packet_text)
        callbacks.on_packet_text(offset, PacketText(session.unit, packet));
      if (!session.unit.has_v4_packets()) return;
      const auto& theirs = *static_cast<const ocsd_etmv4_i_pkt*>(packet);
      const Packet ours = Translate(theirs, offset, {bytes, size});
      is_admitted = session.guard.Admits(theirs, ours.type);
      if (is_admitted) callbacks.on_packet(ours);
    });
    // The only way to keep it from the decoder. OpenCSD catches this, and reports a failure.
    if (!is_admitted) throw std::exception();
  }

  static ocsd_datapath_resp_t OnElement(const void* context, ocsd_trc_index_t offset, uint8_t,
                                        const ocsd_generic_trace_elem* element) {
    if (element->elem_type == OCSD_GEN_TRC_ELEM_NO_SYNC)
      static_cast<const Session*>(context)->guard.Reset();
    Guarded(context,
            [&](const OpenCsdCallbacks& callbacks) { callbacks.on_element(*element, offset); });
    return OCSD_RESP_CONT;
  }
};

ocsd_err_t CreateDecoder(dcd_tree_handle_t tree, const TraceUnit& unit, uint8_t* id) {
  constexpr uint32_t kTraceId = 0x10;
  const auto create = [&](const char* name, const auto& config, int flags = 0) {
    return ocsd_dt_create_decoder(tree, name, OCSD_CREATE_FLG_FULL_DECODER | flags, &config, id);
  };
  // The newest architecture knows the most branches, and older cores never run their encodings.
  const ocsd_core_profile_t profile = unit.m_profile ? profile_CortexM : profile_CortexA;
  switch (unit.protocol) {
    case Protocol::kEtmV3:
      return create(OCSD_BUILTIN_DCD_ETMV3, ocsd_etmv3_cfg{unit.etmidr, unit.etmcr, unit.etmccer,
                                                           kTraceId, ARCH_V7, profile});
    case Protocol::kPtm:
      return create(OCSD_BUILTIN_DCD_PTM, ocsd_ptm_cfg{unit.etmidr, unit.etmcr, unit.etmccer,
                                                       kTraceId, ARCH_V7, profile});
    case Protocol::kEtmV4:
    case Protocol::kEte: {
      // OpenCSD 1.3.3 shows no packets of a decoder made for ETE. That decoder is its ETMv4 one
      // with version 5, though. The flag ends a range at each branch that a source address skips.
      const uint32_t ete_idr1 = (unit.idr1 & ~0xff0U) | 0x500 | (unit.devarch >> 16 & 15) << 4;
      return create(OCSD_BUILTIN_DCD_ETMV4I,
                    ocsd_etmv4_cfg{.reg_idr0 = unit.idr0,
                                   .reg_idr1 = unit.is_ete() ? ete_idr1 : unit.idr1,
                                   .reg_idr2 = unit.idr2,
                                   .reg_idr8 = unit.idr8,
                                   .reg_configr = unit.configr & ~TraceUnit::kReturnStackBit,
                                   .reg_traceidr = kTraceId,
                                   .arch_ver = ARCH_AA64,
                                   .core_prof = profile},
                    ETE_OPFLG_PKTDEC_SRCADDR_N_ATOMS);
    }
  }
  return OCSD_ERR_NO_PROTOCOL;
}

// OpenCSD keeps its trees, and by default its last errors, in unguarded global lists.
std::shared_ptr<void> CreateTree(const TraceUnit& unit, const Session& session) {
  static std::recursive_mutex mutex;
  const std::scoped_lock lock(mutex);
  ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
  std::shared_ptr<void> tree(ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0), [](void* handle) {
    const std::scoped_lock lock(mutex);
    ocsd_destroy_dcd_tree(handle);
  });
  uint8_t id = 0;
  const auto require = [&](ocsd_err_t result) {
    if (result == OCSD_OK) return;
    throw Error("OpenCSD {} cannot decode trace with {}. Record with the default trace options",
                ocsd_get_version_str(), unit.WhyNoPaths() ? unit.WhyNoPaths() : "these settings");
  };
  require(CreateDecoder(tree.get(), unit, &id));
  require(ocsd_dt_set_gen_elem_outfn(tree.get(), Session::OnElement, &session));
  // Its cache crashes on a read that wraps around.
  require(ocsd_dt_add_callback_mem_acc(tree.get(), 0, UINT64_MAX - sizeof(uint32_t),
                                       OCSD_MEM_SPACE_ANY, Session::ReadCode, &session));
  if (unit.has_v4_packets() || session.callbacks.on_packet_text) {
    require(ocsd_dt_attach_packet_callback(tree.get(), id, OCSD_C_API_CB_PKT_MON,
                                           reinterpret_cast<void*>(Session::OnPacket), &session));
  }
  return tree;
}

}  // namespace

void RunOpenCsd(const TraceUnit& unit, Bytes packets, const OpenCsdCallbacks& callbacks) {
  if (packets.size() > INT32_MAX) {
    throw Error("one buffer passes OpenCSD's limit of 2 GiB. Record with a smaller AUX buffer");
  }
  const Session session{callbacks, unit};
  const std::shared_ptr<void> tree = CreateTree(unit, session);
  const auto run = [&](ocsd_datapath_op_t op, size_t offset = 0, Bytes bytes = {}) {
    uint32_t read = 0;
    const ocsd_datapath_resp_t response =
        ocsd_dt_process_data(tree.get(), op, offset, bytes.size(), bytes.data(), &read);
    if (session.failure) std::rethrow_exception(session.failure);
    return std::pair(OCSD_DATA_RESP_IS_FATAL(response), read);
  };
  for (size_t offset = 0; offset < packets.size();) {
    const auto [failed, read] = run(OCSD_OP_DATA, offset, packets.subspan(offset));
    offset += std::max(read, 1U);
    if (!failed) continue;
    callbacks.on_failure();
    run(OCSD_OP_RESET);
  }
  run(OCSD_OP_EOT);
}

}  // namespace etmprof

// OpenCSD 1.3.3 leaks a few bytes with each decoder, and more on damaged trace.
// NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer looks for this name.
extern "C" const char* __lsan_default_suppressions() { return "leak:libopencsd"; }

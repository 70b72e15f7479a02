// OpenCSD follows the trace wherever there is code. Where there is none, its packets are cut into
// paths as the fast engine's are, so that with either engine the binaries can come later. Trace
// that has no paths (see TraceUnit::WhyNoPaths) is known from OpenCSD's elements alone.
//
// OpenCSD's return stack for ETMv4 is never used: around an exception it pops entries that it
// should not, and in 1.3.3 it then crashes. With that option OpenCSD supplies only the packets.
#include "etm/engines/opencsd/opencsd_engine.h"

#include "etm/engines/opencsd/opencsd_decoder.h"
#include "etm/engines/opencsd/range_counter.h"
#include "etm/engines/paths/path_cutter.h"
#include "io/error.h"

namespace etmprof {
namespace {

class OpenCsdEngine {
 public:
  OpenCsdEngine(const Job& job, PathSink& sink)
      : job_(job),
        counts_(sink.counts),
        locator_(job, sink.layouts),
        ranges_(job.source.unit, sink.counts),
        packets_only_(job.source.unit.uses_return_stack()) {
    using enum PathCutter::Scope;
    if (const char* feature = job.source.unit.WhyNoPaths(); !feature) {
      cutter_.emplace(job, packets_only_ ? kAllPaths : kPathsWithoutCode, locator_, sink);
    } else if (packets_only_) {
      throw Error(
          "trace with both {} and the return stack cannot be decoded. Record without retstack",
          feature);
    }
  }

  void Run() {
    RunOpenCsd(job_.source.unit, job_.piece.bytes,
               {.read_code = std::bind_front(&OpenCsdEngine::ReadCode, this),
                .on_packet = std::bind_front(&OpenCsdEngine::OnPacket, this),
                .on_element = std::bind_front(&OpenCsdEngine::OnElement, this),
                .on_failure = std::bind_front(&OpenCsdEngine::OnFailure, this)});
    ranges_.Interrupt();
    if (cutter_) cutter_->Finish();
    constexpr uint32_t kFixedSpeculation = 0x010601;
    if (job_.source.unit.speculates() && ocsd_get_version() < kFixedSpeculation) {
      counts_.losses.Add(Loss::kOutdatedOpenCsd);
    }
  }

 private:
  Owner OwnerOf(uint64_t address) { return locator_.OwnerOf({address}, executed_offset_); }
  void Arrive(uint64_t address) { ranges_.Arrive(OwnerOf(address), {address}); }

  const Code* CodeOf(const Owner& owner) const {
    return !owner.binary ? nullptr
           : cutter_     ? owner.binary->code_for_paths()
                         : owner.binary->code();
  }

  Bytes ReadCode(RuntimeAddress address) {
    if (packets_only_) return {};
    const Owner owner = OwnerOf(address.value);
    const Code* code = CodeOf(owner);
    return code ? code->From(owner.InSection(address)) : Bytes();
  }

  void OnPacket(const Packet& packet) {
    using enum Packet::Type;
    constexpr uint8_t kInstrumentationHeader = 0x09;
    if (packet.type == kBad && job_.source.unit.is_ete() &&
        job_.piece.bytes[packet.offset] == kInstrumentationHeader) {
      counts_.losses.Add(Loss::kOutdatedOpenCsd);
    }
    if (!cutter_) return;
    cutter_->Consume(packet);
    if (packet.type == kAtoms || packet.type == kException) executed_offset_ = packet.offset;
    // OpenCSD reports an address only when code runs there, which a gap can prevent.
    if (packet.type == kAddress && !std::exchange(in_exception_, false))
      Arrive(packet.address.value);
    if (packet.type == kException) in_exception_ = true;
    if (packet.type == kTraceOn || packet.type == kTransaction || packet.type == kReset)
      ranges_.Interrupt();
  }

  void OnElement(const ocsd_generic_trace_elem& element, size_t offset) {
    if (packets_only_ || offset < job_.piece.counted_from) return;
    switch (element.elem_type) {
      case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        ranges_.AddRange(OwnerOf(element.st_addr), element);
        break;
      case OCSD_GEN_TRC_ELEM_ADDR_NACC: OnNoCode(element.st_addr); break;
      case OCSD_GEN_TRC_ELEM_EXCEPTION:
        if (element.excep_ret_addr) Arrive(element.en_addr);
        ranges_.Interrupt();
        break;
      case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        Arrive(element.st_addr);
        counts_.losses.Add(Loss::kUntracedBranches, element.num_instr_range);
        break;
      case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        if (!cutter_) locator_.SetContext(ContextOf(element.context));
        break;
      case OCSD_GEN_TRC_ELEM_NO_SYNC:
        if (!cutter_ && element.unsync_eot_info == UNSYNC_OVERFLOW)
          counts_.losses.Add(Loss::kOverflow);
        if (element.unsync_eot_info == UNSYNC_BAD_PACKET) OnFailure();
        [[fallthrough]];
      case OCSD_GEN_TRC_ELEM_TRACE_ON:
      case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN: ranges_.Interrupt(); break;
      case OCSD_GEN_TRC_ELEM_MEMTRANS:
        if (element.mem_trans == OCSD_MEM_TRANS_FAIL) ranges_.Interrupt();
        break;
      default: break;
    }
  }

  static Context ContextOf(const ocsd_pe_context& in) {
    Context context{.exception_level = static_cast<uint8_t>(in.el_valid ? in.exception_level : 0)};
    if (in.ctxt_id_valid) context.context_id = in.context_id;
    if (in.vmid_valid) context.vmid = in.vmid;
    return context;
  }

  void OnNoCode(uint64_t address) {
    const Owner owner = OwnerOf(address);
    if (ranges_.has_fault()) return ranges_.Interrupt();
    // With a cutter, a path that starts without code is its business.
    if (const TracedBinary* left = ranges_.LeftCode()) {
      counts_.SectionOf(*left).losses.Add(Loss::kLeftCode);
    } else if (CodeOf(owner)) {
      counts_.SectionOf(*owner.binary).losses.Add(Loss::kMismatch);
    } else if (!cutter_ && owner.binary) {
      counts_.SectionOf(*owner.binary).losses.Add(Loss::kNeedsBinary);
    } else if (!cutter_ && owner.loss) {
      counts_.losses.Add(*owner.loss);
    }
    Arrive(address);
  }

  void OnFailure() {
    ranges_.Interrupt();
    if (!cutter_) {
      counts_.losses.Add(Loss::kBadPacket);
    } else if (cutter_->is_synced()) {
      cutter_->Consume({.type = Packet::Type::kBad, .offset = executed_offset_});
    }
  }

  const Job& job_;
  WorkerCounts& counts_;
  Locator locator_;
  RangeCounter ranges_;
  const bool packets_only_;
  std::optional<PathCutter> cutter_;
  size_t executed_offset_ = 0;
  bool in_exception_ = false;
};

}  // namespace

void DecodeWithOpenCsd(const Job& job, PathSink& sink) { OpenCsdEngine(job, sink).Run(); }

}  // namespace etmprof

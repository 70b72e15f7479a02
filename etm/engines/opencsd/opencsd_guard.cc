#include "etm/engines/opencsd/opencsd_guard.h"

#include <algorithm>
#include <utility>

namespace etmprof {

using Type = Packet::Type;

bool OpenCsdGuard::Admits(const ocsd_etmv4_i_pkt& packet, Type type) {
  last_was_async_ = type == Type::kAsync;
  switch (type) {
    case Type::kAsync:
      if (state_ == kUnsynced) state_ = kAwaitsInfo;
      return true;
    case Type::kTraceInfo:
      if (state_ == kAwaitsInfo) {
        state_ = kSynced;
        depth_ = packet.curr_spec_depth;
      }
      return packet.curr_spec_depth <= unit_.idr8;
    case Type::kUnsynced:
    case Type::kPadding:
    case Type::kBad:
    case Type::kOverflow:
    case Type::kDiscard: return true;
    default: return state_ != kSynced || Follow(packet, type);
  }
}

// The decoder says so only while it takes the next packet, which may be the sync point.
void OpenCsdGuard::Reset() {
  state_ = last_was_async_ ? kAwaitsInfo : kUnsynced;
  awaits_address_ = false;
  held_.clear();
}

bool OpenCsdGuard::Follow(const ocsd_etmv4_i_pkt& packet, Type type) {
  if (awaits_address_ && type != Type::kAddress && packet.type != ETM4_PKT_I_CTXT) return false;
  int64_t commits = 0, cancellations = 0;
  bool mispredicts = false;
  switch (packet.type) {
    case ETM4_PKT_I_MISPREDICT:
    case ETM4_PKT_I_CANCEL_F1_MISPRED:
    case ETM4_PKT_I_CANCEL_F2:
    case ETM4_PKT_I_CANCEL_F3:
      mispredicts = true;
      Hold(kAtom, packet.atom.num);
      [[fallthrough]];
    case ETM4_PKT_I_CANCEL_F1: cancellations = packet.cancel_elements; break;
    case ETM4_PKT_I_COMMIT: commits = packet.commit_elements; break;
    case ETM4_PKT_I_EXCEPT: awaits_address_ = true; return true;
    case ETM4_PKT_I_Q:
      awaits_address_ = !packet.Q_pkt.addr_present;
      if (!awaits_address_) Hold(kStep);
      break;
    case ETE_PKT_I_TRANS_ST: Hold(unit_.idr0 >> 30 & 1 ? kRemark : kStep); break;
    case ETM4_PKT_I_FUNC_RET: Hold(unit_.m_profile ? kStep : kRemark); break;
    default:
      if (type == Type::kAtoms) {
        Hold(kAtom, packet.atom.num);
      } else if (type == Type::kAddress) {
        if (std::exchange(awaits_address_, false)) Hold(kStep);
        if (packet.context.updated) Hold(kRemark);
        Hold(kAddress);
      } else {
        Hold(type == Type::kSourceAddress ? kStep : kRemark);
      }
  }
  if (!unit_.speculates() && (commits || cancellations || mispredicts)) return false;
  Commit(depth_ > unit_.idr8 ? depth_ - unit_.idr8 : commits);
  Cancel(cancellations);
  constexpr uint32_t kFixedMisprediction = 0x010402;
  return !mispredicts || ocsd_get_version() >= kFixedMisprediction || CanMispredict();
}

void OpenCsdGuard::Hold(Element element, uint32_t count) {
  held_.insert(held_.end(), count, element);
  if (element >= kAtom) depth_ += count;
}

void OpenCsdGuard::Commit(int64_t count) {
  depth_ -= count;
  for (; count && !held_.empty(); held_.pop_front()) count -= held_.front() >= kAtom;
}

// A timestamp, for one, outlives what is cancelled around it.
void OpenCsdGuard::Cancel(int64_t count) {
  depth_ -= count;
  bool passed_remark = false;
  for (; count && !held_.empty(); held_.pop_back()) {
    count -= held_.back() >= kAtom;
    passed_remark |= held_.back() == kRemark;
  }
  if (passed_remark) Hold(kRemark);
}

// The decoder erases the addresses on its way back to the atom, and only the newest safely.
bool OpenCsdGuard::CanMispredict() {
  while (!held_.empty() && held_.back() == kAddress) held_.pop_back();
  const auto newest = std::find_if(held_.rbegin(), held_.rend(),
                                   [](Element element) { return element != kRemark; });
  return newest != held_.rend() && *newest == kAtom;
}

}  // namespace etmprof

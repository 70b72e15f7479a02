#include "etm/engines/paths/locator.h"

#include "etm/packets/packet_reader.h"

namespace etmprof {

Locator::Locator(const Job& job, RecentLayouts& recent)
    : job_(job), recent_(recent), window_(job.chunk.window) {
  if (job.source.not_before < window_.until) {
    window_.since = std::max(window_.since, job.source.not_before);
  }
}

std::vector<uint32_t> Locator::Threads(TimeWindow window) const {
  return job_.chunk.Threads(job_.spaces, job_.source, tid_, window);
}

void Locator::SetContext(const Context& context) {
  const bool by_vmid = job_.source.unit.thread_is_vmid();
  if (std::exchange(is_thread_stale_, false)) {
    tid_ = 0;
    is_thread_named_ = false;
  }
  is_thread_named_ |= (by_vmid ? context.vmid : context.context_id).has_value();
  tid_ = (by_vmid ? context.vmid : context.context_id).value_or(tid_);

  // A kernel that puts its threads in the VMID runs at EL2, so EL1 is some guest's kernel.
  const bool is_guest = by_vmid && context.exception_level == 1 && !job_.source.fixed_thread;
  layout_ = is_guest ? std::make_shared<const Layout>() : nullptr;
}

std::optional<uint64_t> Locator::CurrentThread() {
  if (tid_) return tid_;
  if (!unnamed_threads_) unnamed_threads_ = Threads(window_);
  const bool is_one = unnamed_threads_->size() == 1;
  if (is_one && unnamed_threads_->front() && !job_.source.fixed_thread)
    return unnamed_threads_->front();
  if (!is_one && !is_thread_named_) return std::nullopt;
  return (uint64_t{job_.source.cpu} + 1) << 32;
}

const std::shared_ptr<const Layout>& Locator::FindLayout() {
  std::shared_ptr<const Layout>& layout = layouts_[tid_];
  if (!layout) layout = recent_.Reuse(job_.spaces.LayoutOf(Threads(window_), window_));
  return layout_ = layout;
}

Owner Locator::OwnerOf(RuntimeAddress address, size_t offset) {
  const Owner owner = layout()->At(address).owner;
  if (owner.loss != Loss::kAmbiguous || !job_.chunk.clock || job_.source.unit.WhyNoPaths()) {
    return owner;
  }
  const std::pair wanted(tid_, WindowAround(offset));
  if (!narrowed_ || narrowed_for_ != wanted) {
    narrowed_for_ = wanted;
    narrowed_ = job_.spaces.LayoutOf(Threads(wanted.second), wanted.second);
  }
  const Owner narrowed = narrowed_->At(address).owner;
  return narrowed.loss == Loss::kUnmapped ? owner : narrowed;
}

// A timestamp follows the code that it dates.
TimeWindow Locator::WindowAround(size_t offset) {
  if (!timestamps_) {
    timestamps_.emplace();
    for (PacketReader reader(job_.source.unit, job_.piece.bytes); !reader.done();) {
      const Packet packet = reader.Next();
      if (packet.type != Packet::Type::kTimestamp) continue;
      // Some hardware gives only zeros, and those fall outside the chunk's window.
      const uint64_t time = job_.chunk.clock->Nanoseconds(packet.timestamp);
      if (packet.timestamp && time > window_.since.nanoseconds &&
          time < window_.until.nanoseconds) {
        timestamps_->push_back({packet.offset, time});
      }
    }
  }
  TimeWindow window = window_;
  const auto after = std::ranges::upper_bound(*timestamps_, offset, {}, &Timestamp::offset);
  if (after != timestamps_->begin()) window.since = {std::prev(after)->nanoseconds, 0};
  if (after != timestamps_->end()) window.until = {after->nanoseconds, UINT64_MAX};
  return window;
}

}  // namespace etmprof

#include "etm/containers/perf_aux_buffers.h"

namespace etmprof {

void PerfAuxBuffers::Add(const PerfRecord& auxtrace, bool is_compressed, size_t round) {
  ByteReader body = auxtrace.Reader();
  const uint64_t offset = body.Skip(sizeof(uint64_t)).U64();
  const auto [index, tid, cpu] = body.Skip(sizeof(uint64_t)).Read<std::array<uint32_t, 3>>();
  const bool is_per_thread = cpu == UINT32_MAX;
  const Trace trace{auxtrace.trace, is_per_thread ? std::nullopt : std::optional(cpu), tid};
  (is_per_thread ? by_thread_[tid] : by_cpu_[cpu])
      .emplace(offset, Buffer{trace, is_compressed, round});
}

SharedBytes PerfAuxBuffers::BytesOf(const Buffer& buffer) {
  if (!buffer.is_compressed) return buffer.trace.bytes;
  auto& [which, bytes] = inflated_[buffer.trace.cpu];
  if (which != &buffer) {
    which = &buffer;
    try {
      auto budget = InflationBudget::ForTrace(buffer.trace.bytes.view.size());
      bytes = SharedBytes::Own(Inflate(buffer.trace.bytes.view, budget));
    } catch (const Error&) {
      bytes = {};  // Damage costs only this buffer, whose stretches are then counted as missing.
    }
    ReleasePages(buffer.trace.bytes);
  }
  return bytes;
}

PerfAuxBuffers::Trace PerfAuxBuffers::Claim(const AuxStretch& stretch, const SampleId& id,
                                            Losses& losses) {
  // In snapshot mode the offset is where the stretch ends, and its start may be overwritten.
  const bool overwrites = (stretch.flags & PERF_AUX_FLAG_OVERWRITE) != 0;
  const uint64_t anchor = overwrites ? stretch.offset - 1 : stretch.offset;
  Stream& stream =
      id.cpu && by_cpu_.contains(*id.cpu) ? by_cpu_[*id.cpu] : by_thread_[id.tid.value_or(0)];

  Trace trace;
  uint64_t missing = stretch.size;
  if (auto after = stream.upper_bound(anchor); after != stream.begin()) {
    auto& [offset, buffer] = *--after;
    const SharedBytes bytes = BytesOf(buffer);
    buffer.size = bytes.view.size();
    if (const uint64_t at = anchor - offset; at < buffer.size) {
      uint64_t size = std::min(stretch.size, overwrites ? at + 1 : buffer.size - at);
      uint64_t start = overwrites ? at + 1 - size : at;
      missing -= size;
      // A record that repeats part of another would count that trace twice.
      const auto later = buffer.claimed.lower_bound(start + size);
      const uint64_t repeated =
          later == buffer.claimed.begin()
              ? 0
              : std::clamp(std::prev(later)->second, start, start + size) - start;
      start += repeated;
      size -= repeated;
      if (size) buffer.claimed[start] = start + size;
      trace = buffer.trace;
      trace.bytes = bytes.Share(bytes.view.subspan(start, size));
    }
  }
  if (missing) {
    losses.Add(overwrites ? Loss::kWrappedBuffer : Loss::kMissingData, overwrites ? 1 : missing);
  }
  return trace;
}

std::vector<PerfAuxBuffers::Trace> PerfAuxBuffers::Retire(size_t round) {
  constexpr size_t kMostPadding = 15;
  std::vector<Trace> unclaimed;
  const auto retire = [&](const Stream::value_type& entry) {
    const Buffer& buffer = entry.second;
    if (buffer.round >= round) return false;
    size_t from = 0;
    const auto note_hole_up_to = [&](size_t end) {
      if (end <= from + kMostPadding) return;
      const SharedBytes bytes = BytesOf(buffer);
      const Bytes hole = bytes.view.subspan(from, end - from);
      // TRBE's driver pads between stretches.
      if (AsText(hole).find_first_not_of("\0\x70", 0, 2) == std::string_view::npos) return;
      unclaimed.emplace_back(buffer.trace).bytes = bytes.Share(hole);
    };
    for (const auto& [start, end] : buffer.claimed) {
      note_hole_up_to(start);
      from = end;
    }
    note_hole_up_to(buffer.claimed.empty() ? BytesOf(buffer).view.size() : buffer.size);
    inflated_.erase(buffer.trace.cpu);
    return true;
  };
  for (auto* streams : {&by_cpu_, &by_thread_}) {
    for (auto& entry : *streams) std::erase_if(entry.second, retire);
  }
  return unclaimed;
}

}  // namespace etmprof

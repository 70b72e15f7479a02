#include "recording/perf/perf_aux_buffers.h"

namespace etmprof {
namespace {

// simpleperf -z compresses each buffer on its own. Linux perf leaves them as they are.
bool IsCompressed(const SharedBytes& trace) { return AsText(trace.view).starts_with(kZstdMagic); }

std::pair<bool, uint32_t> WriterOf(const PerfAuxBuffers::Trace& trace) {
  return {trace.cpu.has_value(), trace.cpu.value_or(trace.tid)};
}

}  // namespace

void PerfAuxBuffers::Add(const PerfRecord& auxtrace, size_t round) {
  const auto fields = auxtrace.Reader().Read<AuxtraceFields>();
  const Trace trace{auxtrace.trace, fields.cpu(), fields.tid};
  budget_.Earn(trace.bytes.view.size());
  (trace.cpu ? by_cpu_[*trace.cpu] : by_thread_[trace.tid])
      .emplace(fields.offset, Buffer{trace, round});
}

SharedBytes PerfAuxBuffers::BytesOf(const Buffer& buffer) {
  constexpr size_t kMostKeptInflated = 512 << 20;
  const Trace& trace = buffer.trace;
  if (!IsCompressed(trace.bytes)) return trace.bytes;
  if (const auto kept = inflated_.find(WriterOf(trace));
      kept != inflated_.end() && kept->second.first == &buffer)
    return kept->second.second;
  ForgetInflated(trace);
  if (inflated_bytes_ > kMostKeptInflated) {
    inflated_.clear();
    inflated_bytes_ = 0;
  }
  std::string& bytes = scratch_;
  bytes.clear();
  auto own_budget = InflationBudget::ForBuffer(trace.bytes.view.size());
  bool is_damaged = false;
  try {
    Inflater().Feed(trace.bytes.view, own_budget, bytes);
  } catch (const PastLimit&) {
    throw;
  } catch (const Error&) {
    is_damaged = true;
  }
  budget_.Spend(bytes.size());
  if (is_damaged) bytes.clear();  // That costs only this buffer, whose stretches count as missing.
  ReleasePages(trace.bytes);
  inflated_bytes_ += bytes.size();
  return (inflated_[WriterOf(trace)] = {&buffer, SharedBytes::Own(bytes)}).second;
}

void PerfAuxBuffers::ForgetInflated(const Trace& trace) {
  if (const auto kept = inflated_.extract(WriterOf(trace)))
    inflated_bytes_ -= kept.mapped().second.view.size();
}

PerfAuxBuffers::Stream& PerfAuxBuffers::StreamOf(const SampleId& id) {
  return id.cpu && by_cpu_.contains(*id.cpu) ? by_cpu_[*id.cpu] : by_thread_[id.tid.value_or(0)];
}

bool PerfAuxBuffers::empty() const {
  const auto is_empty = [](const auto& entry) { return entry.second.empty(); };
  return std::ranges::all_of(by_cpu_, is_empty) && std::ranges::all_of(by_thread_, is_empty);
}

bool PerfAuxBuffers::HasReached(const AuxStretch& stretch, const SampleId& id) {
  const Stream& stream = StreamOf(id);
  return !stream.empty() &&
         stream.rbegin()->first + BytesOf(stream.rbegin()->second).view.size() >= stretch.offset;
}

PerfAuxBuffers::Trace PerfAuxBuffers::Claim(const AuxStretch& stretch, const SampleId& id,
                                            Losses& losses) {
  // In snapshot mode the offset is where the stretch ends, and its start may be overwritten.
  const bool overwrites = (stretch.flags & PERF_AUX_FLAG_OVERWRITE) != 0;
  const uint64_t anchor = overwrites ? stretch.offset - 1 : stretch.offset;
  Stream& stream = StreamOf(id);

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

void PerfAuxBuffers::Retire(size_t round, const std::function<void(const Trace&)>& take_unclaimed) {
  constexpr size_t kMostPadding = 15;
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
      take_unclaimed({bytes.Share(hole), buffer.trace.cpu, buffer.trace.tid});
    };
    for (const auto& [start, end] : buffer.claimed) {
      note_hole_up_to(start);
      from = end;
    }
    note_hole_up_to(buffer.claimed.empty() ? BytesOf(buffer).view.size() : buffer.size);
    ForgetInflated(buffer.trace);
    return true;
  };
  for (auto* streams : {&by_cpu_, &by_thread_}) {
    for (auto& entry : *streams) std::erase_if(entry.second, retire);
  }
  std::erase_if(by_thread_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace etmprof

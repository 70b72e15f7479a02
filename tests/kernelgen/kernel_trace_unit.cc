#include "tests/kernelgen/kernel_trace_unit.h"

#include <fmt/core.h>

#include <utility>

#include "io/bytes.h"
#include "tests/kernelgen/flow_format.h"
#include "tests/tracegen/formatter.h"

namespace kernelgen {
namespace {

// These are made up, and perf_recording.py names them too.
constexpr uint32_t kParentPid = 1, kChildPid = 50;
constexpr uint8_t kTraceId = 0x10;

constexpr size_t kSyncEvery = 4096, kChunkBytes = 1 << 20;

}  // namespace

void KernelTraceUnit::Enter(uint64_t vector) {
  if (packets_.bytes.empty()) packets_.Sync();
  packets_.TraceOn();
  AddressWithContext(vector);
  Timestamp();
}

void KernelTraceUnit::Waypoint(Kind kind, bool is_taken, uint64_t next) {
  packets_.Atom(is_taken);
  path_atoms_ += is_taken ? 'E' : 'N';
  if (kind == Kind::kExceptionReturn) {
    if (!is_ete_) packets_.ExceptionReturn();
    AddressWithContext(next);
    if (next == kUserAddress && packets_.bytes.size() > kChunkBytes) EndChunk();
  } else if (kind == Kind::kIsb && std::exchange(owes_context_, false)) {
    AddressWithContext(next);
  } else if (kind == Kind::kIndirect) {
    packets_.Address(next);
    EndPath('a', next);
  } else if (packets_.since_sync > kSyncEvery) {
    packets_.Sync();
    AddressWithContext(next);
    Timestamp();
  }
}

void KernelTraceUnit::Exception(uint8_t type, uint64_t return_address, uint64_t vector) {
  packets_.Exception(tracegen::PacketWriter::ExceptionType{type}, return_address, false);
  EndPath('x', return_address);
  path_start_ = 0;  // Nothing runs from the return address.
  AddressWithContext(vector);
  Timestamp();
}

void KernelTraceUnit::WroteContextId() {
  is_child_ = !is_child_;
  owes_context_ = true;
}

void KernelTraceUnit::EndChunk() {
  packets_.Flush();
  std::string chunk = std::exchange(packets_.bytes, {});
  if (chunk.empty()) return;
  if (!is_ete_) {
    tracegen::Formatter formatter;
    formatter.Add(kTraceId, chunk);
    chunk = formatter.TakeFrames();
  }
  etmprof::AppendValues(chunks_, uint64_t{chunk.size()});
  chunks_ += chunk;
}

std::string KernelTraceUnit::PathsText() const {
  std::string text;
  for (const auto& [path, count] : paths_) {
    const auto& [start, atoms, ending, next] = path;
    text += fmt::format("{:x} {} {} {:x} {}\n", start, atoms.empty() ? "-" : atoms, ending, next,
                        count);
  }
  return text;
}

void KernelTraceUnit::AddressWithContext(uint64_t address) {
  packets_.AddressWithContext(address, {.thread = is_child_ ? kChildPid : kParentPid,
                                        .exception_level = IsKernel(address)});
  EndPath('a', address);
}

void KernelTraceUnit::EndPath(char ending, uint64_t next) {
  if (IsKernel(path_start_)) ++paths_[{path_start_, path_atoms_, ending, next}];
  path_start_ = next;
  path_atoms_.clear();
}

}  // namespace kernelgen

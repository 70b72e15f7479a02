#include "record/qemu/perf_stream.h"

#include <linux/perf_event.h>
#include <llvm/ADT/StringExtras.h>
#include <sys/mman.h>

#include "binary/symdir_index.h"
#include "io/emulation.h"

namespace etmprof {

namespace {

constexpr uint32_t kAttribute = 64, kFinishedRound = 68, kAuxtraceInfo = 70, kAuxtrace = 71,
                   kFeature = 80;
constexpr uint32_t kCoreSightPmu = 8, kNoCpu = UINT32_MAX;

std::string Packed(auto... values) {
  std::string bytes;
  AppendValues(bytes, values...);
  return bytes;
}

std::string Padded(std::string text) { return text.append(8 - text.size() % 8, '\0'); }

}  // namespace

PerfStream::PerfStream(std::function<void(std::string_view)> write) : write_(std::move(write)) {
  write_("PERFILE2" + Packed(uint64_t{16}));
  perf_event_attr event{
      .type = kCoreSightPmu, .size = sizeof event, .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID};
  event.sample_period = 1;
  event.exclude_kernel = event.exclude_hv = event.sample_id_all = event.mmap2 = event.build_id = 1;
  Record(kAttribute, 0, Packed(event, uint64_t{1}));

  constexpr uint64_t kCpuDescription = 8;
  const std::string cpu = Padded(std::string(kEmulatedCpu));
  Record(kFeature, 0, Padded(Packed(kCpuDescription, static_cast<uint32_t>(cpu.size())) + cpu));

  // tools/perf/util/cs-etm.h: version 1, one CPU, and an ETMv4.2 with every option off.
  constexpr uint32_t kCoreSight = 3;
  constexpr auto kUnit = std::to_array<uint64_t>(
      {0x4040404040404040, 0, 7, 0, 0x10, 0x28000ea1, 0x4100f422, 0x20001088, 0, 0x8c});
  Record(kAuxtraceInfo, 0,
         Packed(kCoreSight, 0U, uint64_t{1}, 1U, kCoreSightPmu, uint64_t{0}, kUnit));
}

void PerfStream::Record(uint32_t type, uint16_t misc, const std::string& body) {
  write_(Packed(type, misc, static_cast<uint16_t>(sizeof(perf_event_header) + body.size())) + body);
}

void PerfStream::Event(uint32_t type, uint16_t misc, const std::string& body, Thread thread) {
  Record(type, misc, body + Packed(thread));
}

void PerfStream::Name(Thread thread, const std::string& name) {
  Event(PERF_RECORD_COMM, 0, Packed(thread) + Padded(name.substr(0, 15)), thread);
}

void PerfStream::StartThread(Thread thread) {
  Event(PERF_RECORD_FORK, 0, Packed(thread.pid, thread, thread.pid, uint64_t{0}), thread);
}

void PerfStream::EndThread(Thread thread) {
  Event(PERF_RECORD_EXIT, 0, Packed(thread.pid, thread, thread.pid, uint64_t{0}), thread);
}

void PerfStream::Map(Thread thread, uint64_t start, uint64_t size, uint64_t offset,
                     const std::string& file) {
  const auto elf = TryOpenElf(file);
  std::string id = elf ? llvm::fromHex(elf->build_id()) : "";
  const uint32_t id_size = id.size();
  id.resize(20);
  Event(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | (id_size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0),
        Packed(thread, start, size, offset, id_size) + id +
            Packed(PROT_READ | PROT_EXEC, MAP_PRIVATE) + Padded(file.empty() ? "//anon" : file),
        thread);
}

void PerfStream::Trace(Thread thread, Bytes trace) {
  constexpr uint64_t kRawFormat = 0x100;
  const uint64_t size = trace.size(), padded = (size + 7) / 8 * 8;
  Event(PERF_RECORD_AUX, 0, Packed(trace_offset_, size, kRawFormat), thread);
  Record(kAuxtrace, 0, Packed(padded, trace_offset_, uint64_t{0}, 0U, thread.tid, kNoCpu, 0U));
  write_(AsText(trace));
  write_(std::string(padded - size, '\0'));
  Record(kFinishedRound, 0, "");
  trace_offset_ += padded;
}

void PerfStream::Lose(uint64_t records) {
  Event(PERF_RECORD_LOST, 0, Packed(uint64_t{1}, records), {});
}

}  // namespace etmprof

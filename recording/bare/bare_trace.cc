#include "recording/bare/bare_trace.h"

#include <filesystem>

namespace etmprof {

void ReadBareTrace(const SharedBytes& trace, const BareTrace& description, Recording& recording) {
  constexpr uint32_t kThread = 1;
  TraceUnit unit = description.unit;
  for (const LoadedProgram& program : description.programs) {
    const auto& file = program.file;
    unit.m_profile |= file->IsMProfile();
    const TracedBinary& binary = recording.BinaryFor(
        {std::filesystem::absolute(file->path()).lexically_normal(), file->build_id()},
        [file](const auto&) { return file->CodeByOffset(); });
    for (const ElfFile::Segment& segment : file->segments()) {
      const RuntimeAddress first = program.StartOf(segment);
      recording.spaces.MapCode(
          kThread,
          {first, first + (segment.size - 1), {&binary, first.value - segment.offset.value}}, {});
    }
  }
  auto sources = std::make_shared<TraceSources>();
  const auto [first, last] =
      description.is_framed ? std::pair(kFirstTraceId, kLastTraceId) : std::pair(0UL, 0UL);
  for (size_t id = first; id <= last; ++id)
    (*sources)[id] = {.unit = unit, .fixed_thread = kThread};
  recording.Submit(
      {.bytes = trace, .kind = Chunk::CoreSight(description.is_framed), .sources = sources});
}

}  // namespace etmprof

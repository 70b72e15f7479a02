#include "etm/importers/bare/bare_trace.h"

#include <filesystem>

#include "etm/packets/deframer.h"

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
  for (size_t id = 0; id < Deframer::kStreams; ++id) {
    if (description.is_framed ? Deframer::IsRealId(id) : id == 0) {
      (*sources)[id] = {.unit = unit, .fixed_thread = kThread};
    }
  }
  recording.Submit({.bytes = trace, .is_framed = description.is_framed, .sources = sources});
}

}  // namespace etmprof

#include "etm/importers/bare/bare_trace.h"

#include <filesystem>

#include "etm/packets/deframer.h"

namespace etmprof {

void ReadBareTrace(const SharedBytes& trace, const BareTrace& description, Recording& recording) {
  constexpr uint32_t kThread = 1;
  for (const auto& program : description.programs) {
    const TracedBinary& binary = recording.BinaryFor(
        {std::filesystem::absolute(program->path()).lexically_normal(), program->build_id()},
        [program](const auto&) { return program->CodeByOffset(); });
    for (const auto& [offset, address, size, position] : program->segments()) {
      const RuntimeAddress first{address.value};
      recording.spaces.MapCode(
          kThread, {first, first + (size - 1), {&binary, address.value - offset.value}}, {});
    }
  }
  auto sources = std::make_shared<TraceSources>();
  for (size_t id = 0; id < Deframer::kStreams; ++id) {
    if (description.is_framed ? Deframer::IsRealId(id) : id == 0) {
      (*sources)[id] = {.unit = description.unit, .fixed_thread = kThread};
    }
  }
  recording.Submit({.bytes = trace, .is_framed = description.is_framed, .sources = sources});
}

}  // namespace etmprof

#include "etm/containers/bare_trace.h"

#include <filesystem>

#include "etm/containers/ini_file.h"
#include "etm/packets/deframer.h"

namespace etmprof {

TraceUnit TypicalUnit(Protocol protocol) {
  if (protocol == Protocol::kEte) {
    return {.protocol = protocol,
            .idr0 = 0x28000ea1,
            .idr1 = 0x4100fff0,
            .idr2 = 0xc0001088,
            .devarch = 0x47705a13};
  }
  return {.protocol = protocol,
          .idr0 = 0x28000ea1,
          .idr1 = 0x4100f420,
          .idr2 = 0x20001088,
          .etmidr = 0x410cf250};
}

bool SetRegister(TraceUnit& unit, std::string_view name, uint32_t value) {
  const std::map<std::string, uint32_t*> registers = {
      {"trcconfigr", &unit.configr}, {"trcidr0", &unit.idr0},  {"trcidr1", &unit.idr1},
      {"trcidr2", &unit.idr2},       {"trcidr8", &unit.idr8},  {"trcdevarch", &unit.devarch},
      {"etmcr", &unit.etmcr},        {"etmidr", &unit.etmidr}, {"etmccer", &unit.etmccer}};
  const auto found = registers.find(Lower(name));
  if (found != registers.end()) *found->second = value;
  return found != registers.end();
}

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
  auto sources = std::make_shared<std::map<size_t, TraceSource>>();
  for (size_t id = 0; id < Deframer::kStreams; ++id) {
    if (description.is_framed ? Deframer::IsRealId(id) : id == 0) {
      (*sources)[id] = {.unit = description.unit, .fixed_thread = kThread};
    }
  }
  recording.Submit({.bytes = trace, .is_framed = description.is_framed, .sources = sources});
}

}  // namespace etmprof

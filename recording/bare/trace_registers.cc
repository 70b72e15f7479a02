#include "recording/bare/trace_registers.h"

#include <llvm/ADT/StringRef.h>

#include <map>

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
  const auto found = registers.find(llvm::StringRef(name).lower());
  if (found != registers.end()) *found->second = value;
  return found != registers.end();
}

}  // namespace etmprof

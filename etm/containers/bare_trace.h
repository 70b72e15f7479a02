#pragma once

#include "binary/elf_file.h"
#include "etm/containers/recording.h"

namespace etmprof {

// What a container would have said about a file that holds nothing but trace.
struct BareTrace {
  std::vector<std::shared_ptr<const ElfFile>> programs;  // Loaded at their own addresses.
  bool is_framed = false;
  TraceUnit unit;  // Of every trace ID.
};

// The settings of a typical trace unit: no speculation, 32-bit context IDs and VMIDs.
TraceUnit TypicalUnit(Protocol protocol);

// Sets the register with a name such as TRCIDR2, in any case. False if the name is unknown.
bool SetRegister(TraceUnit& unit, std::string_view name, uint32_t value);

void ReadBareTrace(const SharedBytes& trace, const BareTrace& description, Recording& recording);

}  // namespace etmprof

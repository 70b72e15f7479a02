#pragma once

#include <string_view>

#include "recording/coresight/trace_unit.h"

namespace etmprof {

// The settings of a typical trace unit: no speculation, 32-bit context IDs and VMIDs.
TraceUnit TypicalUnit(Protocol protocol);

// Sets the register with a name such as TRCIDR2, in any case. False if the name is unknown.
bool SetRegister(TraceUnit& unit, std::string_view name, uint32_t value);

}  // namespace etmprof

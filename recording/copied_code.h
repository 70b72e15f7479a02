// Programs copy their code to huge pages at the same addresses, to spare the TLB. The recorder then
// sees only anonymous memory there. These tell such a copy from a JIT compiler's code, which may
// take the place of a library that was unloaded. A wrong answer would show as wrong code.
#pragma once

#include <optional>

#include "recording/process_code.h"

namespace etmprof {

// Whether anonymous memory there is a copy of the code that it replaces.
bool ReplacesWithCopy(const ProcessCode& process, RuntimeAddress first, RuntimeAddress last);

// Of a program that was running already, the recorder lists only what the move left of the file's
// mapping, on either side. This gives the owner of `anonymous`, if `code` is such a rest.
std::optional<Owner> OwnerOfCopy(const Region& anonymous, const Region& code);

}  // namespace etmprof

#pragma once

namespace etmprof {

// Turns the signals that input and output can raise into errors with a cause.
void HandleSignals();

[[noreturn]] void FailForMemory();

}  // namespace etmprof

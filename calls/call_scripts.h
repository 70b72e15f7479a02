#pragma once

#include <vector>

#include "calls/called_functions.h"
#include "calls/path_interpreter.h"

namespace etmprof {

// What an element does, reduced to the functions that it passes through.
struct CallScript {
  static constexpr FunctionId kNone = (1U << 30) - 1;

  // It ran so far, and then went to a function.
  struct Step {
    uint32_t instructions = 0, atoms = 0;
    FunctionId function : 30 = kNone;
    bool is_entry : 1 = false;
    bool is_call : 1 = false;
  };

  Step last;
  FunctionId first = kNone;            // None if it ran no code.
  uint32_t first_step = 0, steps = 0;  // Those before the last.
  PathEnd::Exit exit = PathEnd::Exit::kLost;
  bool is_made = false;
  bool is_unseen = false;  // Its instructions are not known.
  bool switches_goroutine = false;
};

class CallScripts {
 public:
  CallScripts(const Journal& journal, PathInterpreter& interpreter, CalledFunctions& functions)
      : journal_(journal),
        interpreter_(interpreter),
        functions_(functions),
        scripts_(journal.elements()) {}

  const CallScript& Of(Journal::Word number) {
    if (!scripts_[number].is_made) [[unlikely]]
      scripts_[number] = Make(journal_.ElementOf(number));
    return scripts_[number];
  }
  // For the element at `words[at]`. It lasts until the next call.
  const CallScript& At(std::span<const Journal::Word> words, size_t at);
  std::span<const CallScript::Step> StepsOf(const CallScript& script) const {
    return std::span(steps_).subspan(script.first_step, script.steps);
  }
  // A step of no length, to that address of an effect.
  CallScript::Step StepTo(CodeAddress place);

 private:
  CallScript Make(const TraceElement& element);

  const Journal& journal_;
  PathInterpreter& interpreter_;
  CalledFunctions& functions_;
  std::vector<CallScript> scripts_;  // By element.
  std::vector<CallScript::Step> steps_;
  CallScript spelt_out_;
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, CallScript::Step> places_;
};

}  // namespace etmprof

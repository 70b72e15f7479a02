#include "calls/call_scripts.h"

#include <algorithm>

namespace etmprof {

using Step = CallScript::Step;

Step CallScripts::StepTo(CodeAddress place) {
  FunctionMap* const map = interpreter_.FunctionsOf(place.binary);
  const auto [entry, is_new] = places_.try_emplace({place.binary, map ? place.address : 0});
  if (!is_new) return entry->second;
  const auto symbols = map ? map->SymbolsAt(place.address) : std::span<const FunctionSymbol>();
  return entry->second = {
             .function = functions_.NumberOf(interpreter_.NameOf(place.binary), symbols),
             .is_entry = !map || map->TargetAt(place.address).is_entry};
}

const CallScript& CallScripts::At(std::span<const Journal::Word> words, size_t at) {
  if (words[at] != Journal::kSpeltOut) return Of(words[at]);
  if (spelt_out_.first_step + spelt_out_.steps == steps_.size())
    steps_.resize(spelt_out_.first_step);
  TraceElement scratch;
  return spelt_out_ = Make(journal_.ElementAt(words, at, scratch));
}

CallScript CallScripts::Make(const TraceElement& element) {
  using enum PathEnd::Exit;
  const PathEffect& effect = interpreter_.EffectOf(element);
  CallScript script{.first_step = static_cast<uint32_t>(steps_.size()),
                    .exit = effect.exit,
                    .is_made = true,
                    .is_unseen = effect.exit == kFromMissing || !effect.is_counted};
  const auto start_of = [&](const PathEffect::BlockRun& run) {
    const Site& range = interpreter_.site(run.range);
    return StepTo({range.binary, range.first});
  };
  if (effect.exit != kLost && effect.exit != kStop) script.last = StepTo(effect.to);
  if (effect.exit == kFromMissing) script.first = StepTo(effect.from).function;
  if (!effect.runs.empty()) script.first = start_of(effect.runs[0]).function;

  FunctionId current = script.first;
  uint32_t instructions = 0, atoms = 0, atoms_left = element.atoms();
  for (size_t i = 0; i < effect.runs.size(); ++i) {
    const PathEffect::BlockRun& run = effect.runs[i];
    if (effect.is_counted) instructions += interpreter_.site(run.range).instructions * run.times;
    atoms = std::min(atoms + run.times, atoms_left);
    const bool is_last = i + 1 == effect.runs.size();
    Step step = is_last ? script.last : start_of(effect.runs[i + 1]);
    step.is_call = run.caller != PathEffect::kNone;
    if (step.function == CallScript::kNone ||
        (!step.is_call && (is_last || step.function == current)))
      continue;
    current = step.function;
    step.instructions = std::exchange(instructions, 0);
    step.atoms = std::exchange(atoms, 0);
    atoms_left -= step.atoms;
    steps_.push_back(step);
  }
  script.steps = steps_.size() - script.first_step;
  script.last.instructions = instructions;
  script.last.atoms = atoms_left;
  if (effect.exit == kJump && script.last.is_entry) {
    FunctionMap& map = *interpreter_.FunctionsOf(effect.from.binary);
    script.switches_goroutine = map.is_go() && map.FollowsStackSwitch(effect.from.address);
  }
  return script;
}

}  // namespace etmprof

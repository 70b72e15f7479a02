// lld's symbol ordering file: the functions that ran, in the order of their first run.
#include <algorithm>
#include <map>

#include "io/error.h"
#include "io/printable.h"
#include "profile/compiler_flags.h"
#include "profile/format.h"

namespace etmprof {
namespace {

struct FirstRuns {
  const FunctionSymbol* symbol;
  std::vector<bool> recordings;  // Those that ran it.
  uint64_t ranks = 0;            // The sum of its places in their orders.
};

std::vector<FirstRuns> FirstRunsOf(const Subject& subject) {
  const Symbols& symbols = subject.execution->symbols();
  const ElfFile& code = *subject.execution->binary().code;
  const size_t recordings = subject.section->first_runs.size();
  std::map<ElfAddress, FirstRuns> functions;
  size_t recording = 0;
  for (const std::vector<uint64_t>& starts : subject.section->first_runs) {
    uint64_t rank = 0;
    for (const uint64_t start : starts) {
      const auto address = code.AddressOf({start});
      const FunctionSymbol* symbol = address ? symbols.AtOrBefore(*address) : nullptr;
      if (!symbol || *address >= symbols.EndOf(*symbol) ||
          subject.execution->stubs().Contains(*address))
        continue;
      FirstRuns& function = functions[symbol->address];
      function.symbol = &symbols.At(symbol->address).front();
      function.recordings.resize(recordings);
      if (!function.recordings[recording]) function.ranks += rank++;
      function.recordings[recording] = true;
    }
    ++recording;
  }
  std::vector<FirstRuns> all;
  all.reserve(functions.size());
  for (auto& entry : functions) all.push_back(std::move(entry.second));
  return all;
}

}  // namespace

// What more recordings ran comes first, and functions that the same recordings ran stay together.
// So no start-up touches pages for what only the others need.
ProfileFile WriteStartupOrder(std::span<Subject> subjects, const ProfileOptions& options) {
  std::vector<FirstRuns> functions = FirstRunsOf(subjects[0]);
  if (functions.empty()) {
    throw Error(
        "{} has no order of first runs. That needs ETMv4 or ETE trace of a binary that BOLT has "
        "not rewritten. Use --format symbol-order",
        Describe(subjects[0].section->label));
  }
  std::ranges::stable_sort(functions, {}, &FirstRuns::ranks);
  std::map<std::vector<bool>, std::pair<ptrdiff_t, size_t>> groups;
  for (const FirstRuns& function : functions)
    groups.try_emplace(function.recordings, std::ranges::count(function.recordings, false),
                       groups.size());
  std::ranges::stable_sort(
      functions, {}, [&](const FirstRuns& function) { return groups.at(function.recordings); });
  ProfileFile file{.usage = {CommandThatUses(options.file)}};
  for (const FirstRuns& function : functions)
    file.content += Printable(function.symbol->name) + "\n";
  return file;
}

}  // namespace etmprof

#include "record/recorder.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "io/error.h"

namespace etmprof {
namespace {

void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

std::string Levels(const RecordOptions& options) {
  return std::string(options.user ? "u" : "") + (options.scope.kernel ? "k" : "");
}

// Both recorders split their filters at commas and spaces, and the kernel takes them only for a
// task.
std::string Filters(const Diagnosis& diagnosis, const RecordOptions& options, const char* lead) {
  if (options.scope.system_wide)
    throw Error("the kernel cannot filter by file with -a. Trace a process, or leave out --only");
  if (options.traced_files.size() > diagnosis.address_ranges.value_or(SIZE_MAX)) {
    throw Error("the trace units have only {} address ranges. Give --only fewer files",
                *diagnosis.address_ranges);
  }
  Words filters;
  for (const std::string& file : options.traced_files) {
    if (file.empty() || file.find_first_of(", \t\n") != std::string::npos)
      throw Error("--only '{}': a filter cannot hold a space or a comma. Link it as another name",
                  file);
    filters.push_back(lead + file);
  }
  return fmt::to_string(fmt::join(filters, ","));
}

Words Target(const RecordOptions& options, const std::string& file) {
  Words words;
  if (options.scope.system_wide) words.emplace_back("-a");
  if (options.process) Append(words, {"-p", std::to_string(options.process)});
  Append(words, {"-o", file});
  return words;
}

// In snapshot mode perf saves nothing but on SIGUSR2, unless it is told to at the end too.
Words PerfArguments(const Diagnosis& diagnosis, Words given) {
  const auto sizes_buffers = [](const std::string& word) {
    return word.starts_with("-m") || word.starts_with("--mmap-pages");
  };
  for (std::string& word : given)
    RE2::Replace(&word, R"(^(?:-S|--snapshot=?)(\d\w*)?$)", R"(-Se\1)");
  if (!diagnosis.buffer_sizes.empty() && std::ranges::none_of(given, sizes_buffers))
    Append(given, {"-m", diagnosis.buffer_sizes});
  return given;
}

Words EtmEvent(const Diagnosis& diagnosis, const RecordOptions& options, bool is_flushed) {
  Words terms;
  if (!diagnosis.sink_term.empty()) terms.push_back(diagnosis.sink_term);
  // Unless it is told otherwise, perf turns them on.
  terms.push_back(fmt::format("timestamp={}", options.timestamps ? diagnosis.timestamp_term : 0));
  if (options.cycles) terms.emplace_back("cycacc=1");
  if (options.strobes) terms.emplace_back("autofdo");
  // Stopping every event would stop the one that reports mappings too.
  if (is_flushed) terms.emplace_back("name=trace");
  return {"-e", fmt::format("cs_etm/{}/{}", fmt::join(terms, ","), Levels(options))};
}

// Only branches that retired are kept, and jitter keeps a loop from locking step with the counter.
// At this interval a busy core gives some tens of thousands of samples a second.
Words SpeEvents(const Diagnosis& diagnosis, const RecordOptions& options) {
  if (options.cycles || options.strobes || options.flush_milliseconds > 0 ||
      !options.traced_files.empty())
    throw Error(
        "--cycles, --strobe, --flush-interval and --only need ETM, and the source is SPE. Leave "
        "them out");
  constexpr std::string_view kTerms =
      "branch_filter=1,load_filter=0,store_filter=0,event_filter=2,jitter=1,ts_enable=1";
  Words words;
  for (const std::string& pmu :
       diagnosis.spe_events.empty() ? Words{"arm_spe_0"} : diagnosis.spe_events)
    Append(words, {"-e", fmt::format("{}/{}/{}", pmu, kTerms, Levels(options))});
  Append(words, {"-c", "10007"});
  return words;
}

Words Perf(const Diagnosis& diagnosis, const RecordOptions& options, const std::string& file) {
  if (options.flush_milliseconds > 0 && diagnosis.flush_flag.empty())
    throw Error("this perf has no flush interval. Use perf 5.12 or later, or leave the flag out");
  if (!options.scope.app.empty())
    throw Error("only simpleperf has --app. Use --recorder simpleperf");
  if (options.compresses) throw Error("perf does not compress trace. Leave out -z");
  const bool is_flushed = file == "-" && SecondsBetweenFlushes(diagnosis, options) > 0;
  Words words = {"perf", "record"};
  Append(words, diagnosis.source == Source::kSpe ? SpeEvents(diagnosis, options)
                                                 : EtmEvent(diagnosis, options, is_flushed));
  if (!options.traced_files.empty())
    Append(words, {"--filter", Filters(diagnosis, options, "filter * @ ")});
  if (is_flushed) Append(words, {diagnosis.flush_flag, "fd:5"});
  // A pipe has no table of build ids at its end.
  if (file == "-" && diagnosis.maps_have_build_ids) words.emplace_back("--buildid-mmap");
  Append(words, PerfArguments(diagnosis, options.recorder_arguments));
  Append(words, Target(options, file));
  // It has no flag for a duration. One with a command is kept by RecordingPlan.
  if (options.seconds || !options.command.empty()) words.emplace_back("--");
  // supervise.sh filters what perf says, and must neither see the command's output nor wait for it.
  if (is_flushed && !options.command.empty())
    Append(words, {"sh", "-c", R"(exec "$@" <&8 >&7 2>&7 5<&- 7>&- 8<&-)", "command"});
  Append(words, options.command.empty() && options.seconds
                    ? Words{"sleep", fmt::format("{}", options.seconds)}
                    : options.command);
  return words;
}

// It chooses the sink itself.
Words Simpleperf(const Diagnosis& diagnosis, const RecordOptions& options,
                 const std::string& file) {
  if (options.strobes)
    throw Error("simpleperf cannot strobe. Use a short --duration, or --recorder perf");
  if (options.flush_milliseconds == 0)
    throw Error("simpleperf always empties the sink. Give --flush-interval more than 0");
  if (options.flush_milliseconds && diagnosis.flush_flag.empty())
    throw Error("this simpleperf has no flush interval. Use a later one, or leave the flag out");
  if (options.compresses && !diagnosis.can_compress)
    throw Error("this simpleperf has no -z. Use a later one, or leave the flag out");
  if (!options.scope.app.empty() && !options.command.empty())
    throw Error("--app records the app, and runs no command. Use --duration, or stop with Ctrl-C");
  Words words = {"simpleperf", "record", "-e", "cs-etm:" + Levels(options)};
  if (options.seconds) Append(words, {"--duration", fmt::format("{}", options.seconds)});
  if (options.flush_milliseconds)
    Append(words, {diagnosis.flush_flag, std::to_string(*options.flush_milliseconds)});
  if (options.timestamps) words.emplace_back("--record-timestamp");
  if (options.cycles) words.emplace_back("--record-cycles");
  if (options.compresses) words.emplace_back("-z");
  if (!options.traced_files.empty())
    Append(words, {"--addr-filter", Filters(diagnosis, options, "filter ")});
  if (!options.scope.app.empty()) Append(words, {"--app", options.scope.app});
  Append(words, options.recorder_arguments);
  Append(words, Target(options, file));
  if (!options.command.empty()) words.emplace_back("--");
  Append(words, options.command);
  return words;
}

}  // namespace

double SecondsBetweenFlushes(const Diagnosis& diagnosis, const RecordOptions& options) {
  constexpr double kAsSimpleperf = 0.1;
  if (diagnosis.recorder != Recorder::kPerf || diagnosis.flush_flag.empty() ||
      diagnosis.source == Source::kSpe)
    return 0;
  if (options.flush_milliseconds) return *options.flush_milliseconds / 1000.0;
  return diagnosis.has_trbe ? 0 : kAsSimpleperf;
}

Words RecorderCommand(const Diagnosis& diagnosis, const RecordOptions& options,
                      const std::string& file) {
  return (diagnosis.recorder == Recorder::kPerf ? Perf : Simpleperf)(diagnosis, options, file);
}

}  // namespace etmprof

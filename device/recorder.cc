#include "device/recorder.h"

#include <fmt/format.h>

#include "io/error.h"

namespace etmprof {
namespace {

void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

std::string Levels(const RecordOptions& options) {
  return std::string(options.user ? "u" : "") + (options.scope.kernel ? "k" : "");
}

Words Shared(const RecordOptions& options, const std::string& file) {
  Words words = options.recorder_arguments;
  if (options.scope.system_wide) words.emplace_back("-a");
  if (options.process) Append(words, {"-p", std::to_string(options.process)});
  Append(words, {"-o", file});
  return words;
}

Words Perf(const Diagnosis& diagnosis, const RecordOptions& options, const std::string& file) {
  if (options.flush_milliseconds) {
    throw Error(
        "Linux perf has no flush interval: it takes trace as its buffer fills. Size that with "
        "--recorder-arg=-m,16M");
  }
  Words terms;
  if (!diagnosis.sink.empty()) terms.push_back("@" + diagnosis.sink);
  if (options.timestamps) terms.emplace_back("timestamp=1");
  if (options.cycles) terms.emplace_back("cycacc=1");
  if (options.strobes) terms.emplace_back("autofdo");
  Words words = {"perf", "record", "-e",
                 fmt::format("cs_etm/{}/{}", fmt::join(terms, ","), Levels(options))};
  // A pipe has no table of build ids at its end.
  if (file == "-" && diagnosis.maps_have_build_ids) words.emplace_back("--buildid-mmap");
  Append(words, Shared(options, file));
  // It has no flag for a duration. One with a command is kept by RecordingPlan.
  if (options.seconds || !options.command.empty()) words.emplace_back("--");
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
  if (options.flush_milliseconds && !diagnosis.has_flush_interval)
    throw Error(
        "this simpleperf has no --etm-flush-interval. Use a later one, or leave the flag out");
  Words words = {"simpleperf", "record", "-e", "cs-etm:" + Levels(options)};
  if (options.seconds) Append(words, {"--duration", fmt::format("{}", options.seconds)});
  if (options.flush_milliseconds)
    Append(words, {"--etm-flush-interval", std::to_string(options.flush_milliseconds)});
  if (options.timestamps) words.emplace_back("--record-timestamp");
  if (options.cycles) words.emplace_back("--record-cycles");
  Append(words, Shared(options, file));
  if (!options.command.empty()) words.emplace_back("--");
  Append(words, options.command);
  return words;
}

}  // namespace

Words RecorderCommand(const Diagnosis& diagnosis, const RecordOptions& options,
                      const std::string& file) {
  return (diagnosis.recorder == Recorder::kPerf ? Perf : Simpleperf)(diagnosis, options, file);
}

}  // namespace etmprof

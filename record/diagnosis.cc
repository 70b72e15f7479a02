// Follows trace from the CPU to the recorder, and stops at the first thing in its way.

#include "record/diagnosis.h"

#include "record/doctor.h"

namespace etmprof {

Diagnosis Doctor::Run() {
  ChooseHowToRecord();
  if (diagnosis_.source == Source::kSpe) {
    return Follow({{"machine", &Doctor::SpeMachine},
                   {"driver", &Doctor::SpeDriver},
                   {"permission", &Doctor::Permission},
                   {"kernel addresses", &Doctor::KernelAddresses},
                   {"recorder", &Doctor::SpeRecorder},
                   {"threads", &Doctor::SpeThreads}});
  }
  return Follow({{"machine", &Doctor::Machine},
                 {"kernel", &Doctor::Kernel},
                 {"trace units", &Doctor::TraceUnits},
                 {"registers", &Doctor::Registers},
                 {"every CPU", &Doctor::EveryCpu},
                 {"authentication", &Doctor::Authentication},
                 {"sink", &Doctor::Sink},
                 {"permission", &Doctor::Permission},
                 {"kernel addresses", &Doctor::KernelAddresses},
                 {"recorder", &Doctor::RecorderProgram},
                 {"flushing", &Doctor::Flushing},
                 {"timestamps", &Doctor::Timestamps},
                 {"firmware", &Doctor::Firmware}});
}

Diagnosis Doctor::Follow(Links links) {
  for (const auto& [link, check] : links) {
    diagnosis_.findings.emplace_back((this->*check)()).link = link;
    if (diagnosis_.blocker()) break;
  }
  return std::move(diagnosis_);
}

void Doctor::ChooseHowToRecord() {
  const std::string release = kSettings + "osrelease";
  diagnosis_.is_android = survey_.Has("system/build.prop") || survey_.Find(release, "(android)");
  diagnosis_.spe_events = survey_.Entries(kEventSources, "^arm_spe");
  diagnosis_.source =
      scope_.source.value_or(cpus_.empty() && ShowsSpe() ? Source::kSpe : Source::kEtm);
  const bool prefers_simpleperf = survey_.Has("perf") == survey_.Has("simpleperf")
                                      ? diagnosis_.is_android
                                      : survey_.Has("simpleperf");
  diagnosis_.recorder = scope_.recorder.value_or(
      (prefers_simpleperf && diagnosis_.source == Source::kEtm) || !scope_.app.empty()
          ? Recorder::kSimpleperf
          : Recorder::kPerf);
  // Each CPU has its own TRBE, and with several ETRs the kernel knows which is nearest.
  diagnosis_.has_trbe = !Sinks("trbe").empty();
  if (const Words sinks = Sinks("etr"); !diagnosis_.has_trbe && sinks.size() == 1) {
    // perf takes no hyphen after an @, but the sink's file has the number that it would look up.
    diagnosis_.sink_term = sinks[0].find('-') == std::string::npos
                               ? "@" + sinks[0]
                               : "sinkid=" + survey_.Text(kEtmSource + "/sinks/" + sinks[0]);
  }
  if (const auto buffers = LockableBuffers())
    diagnosis_.buffer_sizes = fmt::format("{}K,{}K", buffers->records, buffers->trace);
  // Where the term has several bits, N means every 2^(N-1) cycles, though ETMv3 still takes only 1.
  constexpr int kEvery1024Cycles = 11;
  if (survey_.Find(kEtmSource + "/format/timestamp", R"((\d-\d))") &&
      (cpus_.empty() || !IsOldUnit(*cpus_.begin())))
    diagnosis_.timestamp_term = kEvery1024Cycles;
  diagnosis_.address_ranges = AddressRanges(survey_);
  const bool is_before_5_12 = survey_.Find(release, R"(^([1-4]\.|5\.(?:\d|1[01])\b))").has_value();
  diagnosis_.maps_have_build_ids = !is_before_5_12 && survey_.Find("perf.says", "(buildid-mmap)");
  diagnosis_.can_compress = survey_.Find("simpleperf.says", R"((?m)^(-z))").has_value();
  // perf learnt to stop a single event in 5.12, with --buildid-mmap.
  diagnosis_.flush_flag =
      (IsPerf() ? survey_.Find("perf.says", "(?s)buildid-mmap.*(--control)")
                : survey_.Find("simpleperf.says", "(--(?:aux|etm)-flush-interval)"))
          .value_or("");
  diagnosis_.capabilities = Capabilities(survey_);
}

Diagnosis Diagnose(const Survey& survey, const Scope& scope) { return Doctor(survey, scope).Run(); }

}  // namespace etmprof

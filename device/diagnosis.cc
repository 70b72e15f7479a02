// Follows trace from the CPU to the recorder, and stops at the first thing in its way.

#include "device/diagnosis.h"

#include "device/doctor.h"

namespace etmprof {

Diagnosis Doctor::Run() {
  ChooseHowToRecord();
  for (const auto& [link, check] :
       std::initializer_list<std::pair<const char*, Finding (Doctor::*)() const>>{
           {"machine", &Doctor::Machine},
           {"kernel", &Doctor::Kernel},
           {"trace units", &Doctor::TraceUnits},
           {"registers", &Doctor::Registers},
           {"every CPU", &Doctor::EveryCpu},
           {"authentication", &Doctor::Authentication},
           {"sink", &Doctor::Sink},
           {"permission", &Doctor::Permission},
           {"kernel addresses", &Doctor::KernelAddresses},
           {"recorder", &Doctor::RecorderProgram},
           {"firmware", &Doctor::Firmware}}) {
    diagnosis_.findings.emplace_back((this->*check)()).link = link;
    if (diagnosis_.blocker()) break;
  }
  return std::move(diagnosis_);
}

void Doctor::ChooseHowToRecord() {
  const std::string release = kSettings + "osrelease";
  diagnosis_.is_android = survey_.Has("system/build.prop") || survey_.Find(release, "(android)");
  const bool prefers_simpleperf = survey_.Has("perf") == survey_.Has("simpleperf")
                                      ? diagnosis_.is_android
                                      : survey_.Has("simpleperf");
  diagnosis_.recorder =
      scope_.recorder.value_or(prefers_simpleperf ? Recorder::kSimpleperf : Recorder::kPerf);
  // Each CPU has its own TRBE, and with several ETRs the kernel knows which is nearest.
  if (Sinks("trbe").empty() && Sinks("etr").size() == 1) diagnosis_.sink = Sinks("etr")[0];
  const bool is_before_5_12 = survey_.Find(release, R"(^([1-4]\.|5\.(?:\d|1[01])\b))").has_value();
  diagnosis_.maps_have_build_ids = !is_before_5_12 && survey_.Find("perf.says", "(buildid-mmap)");
  diagnosis_.has_flush_interval =
      survey_.Find("simpleperf.says", "(--etm-flush-interval)").has_value();
  diagnosis_.capabilities = Capabilities(survey_);
}

Diagnosis Diagnose(const Survey& survey, const Scope& scope) { return Doctor(survey, scope).Run(); }

}  // namespace etmprof

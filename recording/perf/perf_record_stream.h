#pragma once

#include "io/compression.h"
#include "io/input_file.h"
#include "recording/perf/perf_record.h"

namespace etmprof {

// The records in one section of a file, or in a pipe, with compression and splitting undone.
class PerfRecords {
 public:
  explicit PerfRecords(InputFile input) : input_(std::move(input)) {}

  std::optional<PerfRecord> Next();

  // Whether the records stopped short, at a cut or at damage.
  bool broke_off() const { return broke_off_; }

 private:
  static std::optional<PerfRecord> ReadFrom(InputFile& input);
  std::optional<PerfRecord> NextInflated();
  void Inflate(const PerfRecord& compressed);
  void ReadTrailingData(PerfRecord& record);
  void ReleasePagesUpTo(const SharedBytes& read);

  InputFile input_;
  std::optional<Inflater> inflater_;
  InputFile inflated_{{}};
  InflationBudget budget_ = InflationBudget::ForRecording();
  const uint8_t* unreleased_ = nullptr;
  bool broke_off_ = false;
};

}  // namespace etmprof

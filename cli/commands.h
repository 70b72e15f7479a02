// Each command is one file: its flags, and what it does with them. It fails by throwing an Error.

#pragma once

#include <optional>

#include "branchlist/weights.h"
#include "cli/help.h"
#include "etm/engines/listing.h"
#include "pipeline/request.h"
#include "pipeline/write_profiles.h"

namespace etmprof {

// What the commands share. Only one of them runs.
struct Invocation {
  Request read;
  int status = 0;
};

// Parsing then runs the command that was named.
void AddDoctor(CLI::App& app, Invocation& run);
void AddRecord(CLI::App& app, Invocation& run);
void AddDecodeAndMerge(CLI::App& app, Invocation& run);
void AddProfile(CLI::App& app, Invocation& run);
void AddFlags(CLI::App& app, Invocation& run);
void AddReport(CLI::App& app, Invocation& run);
void AddDiff(CLI::App& app, Invocation& run);
void AddCheck(CLI::App& app, Invocation& run);
void AddDump(CLI::App& app, Invocation& run);
void AddInject(CLI::App& app, Invocation& run);

// What `decode` and `merge` do, and `record` at its end. Says whether decoding again, with more
// binaries at hand, would give what the list now lacks for good.
bool RunStore(const Request& read, std::optional<Weight> kept_share = std::nullopt);

// What `profile` does, and `inject` for its text.
void RunProfile(const Request& read, const ProfileRequest& flags);

struct DumpFlags {
  Listing listing;
  bool records = false;
  bool digests = false;
  bool recordings = false;
};

// What `dump` does, and `inject` for its --dump flags.
void RunDump(const Request& read, DumpFlags flags);

// A shell ignores the status of $(etmprof flags ...). So on failure it prints this, which no
// compiler accepts.
inline constexpr const char* kFlagOfFailure = "--etmprof-flags-failed--see-its-error-above";

}  // namespace etmprof

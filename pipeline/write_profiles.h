#pragma once

#include "pipeline/pipeline.h"
#include "profile/format.h"

namespace etmprof {

struct ProfileRequest {
  const Format* format = Formats().data();
  ProfileOptions options;
  bool allows_several_builds = false;  // In one file of addresses, as simpleperf writes.
};

// The request, with what decoding must keep for that format.
Request WithNeedsOf(const Format& format, Request request);

struct WrittenProfile {
  std::string path;
  std::string about;  // Its binaries.
  ProfileFile file;

  // Empty if there is no second file.
  std::string order_path() const;
};

// One file, or in a folder one for each binary. They are committed together with what the
// pipeline's destinations already hold.
std::vector<WrittenProfile> WriteProfiles(const BranchList& sum, const ProfileRequest& request,
                                          Pipeline& pipeline);

}  // namespace etmprof

#pragma once

#include "pipeline/pipeline.h"
#include "profile/format.h"

namespace etmprof {

struct ProfileRequest {
  const Format* format = Formats().data();
  ProfileOptions options;
  std::vector<std::string> targets;    // The builds that it must fit: files, folders or @LISTFILE.
  bool allows_several_builds = false;  // In one file of addresses, as simpleperf writes.
};

// The request, with what decoding must keep for that profile, and with its targets as symdirs.
Request WithNeedsOf(const ProfileRequest& profile, Request request);

struct WrittenProfile {
  std::string path;
  std::string about;  // Its binaries.
  ProfileFile file;

  // Empty if there is no second file.
  std::string order_path() const;
};

// One file, or in a folder one for each binary. They are committed together with what the
// pipeline's outputs already hold.
std::vector<WrittenProfile> WriteProfiles(const BranchList& sum, const ProfileRequest& request,
                                          Pipeline& pipeline);

}  // namespace etmprof

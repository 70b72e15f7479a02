#include "profile/profile_kinds.h"

#include <llvm/ProfileData/SampleProfReader.h>
#include <re2/re2.h>

#include <algorithm>

#include "io/error.h"
#include "profile/format.h"
#include "profile/gcov_file.h"
#include "profile/llvm_file.h"

namespace etmprof {
namespace {

using enum BuildFact;
namespace sample = llvm::sampleprof;

BuildFacts FactsOfGcov(uint32_t version, Compiler reader) {
  if (!reader.is_gcc())
    throw Error("is for GCC, and {} cannot read it. Write it with --format llvm", reader.name());
  if (version != GcovVersionFor(reader.version) || reader.version < kOldestGcc) {
    throw Error("is not in the version that GCC {} reads. {}", reader.version,
                reader.version < kOldestGcc
                    ? fmt::format("Use GCC {} or later", kOldestGcc)
                    : fmt::format("Write it with --gcc-version {}", reader.version));
  }
  return {kGcovProfile, kTraceable};
}

// Text does not say so in its header.
bool HasUniqueNames(sample::SampleProfileReader& profile) {
  return profile.hasUniqSuffix() ||
         std::ranges::any_of(profile.getProfiles(), [&](const auto& entry) {
           llvm::DenseSet<sample::FunctionId> names;
           entry.second.findAllNames(names);
           return !profile.useMD5() && std::ranges::any_of(names, [](sample::FunctionId name) {
             return name.stringRef().contains(sample::FunctionSamples::UniqSuffix);
           });
         });
}

bool HasRustV0Names(sample::SampleProfileReader& profile) {
  if (profile.useMD5())
    return profile.getProfiles().count(sample::SampleContext(llvm::StringRef(kRustV0Marker)));
  return std::ranges::any_of(profile.getProfiles(), [](const auto& entry) {
    return ShowsRustV0(entry.second.getFunction().stringRef());
  });
}

BuildFacts FactsOfLlvm(Bytes content, Compiler reader) {
  BuildFacts facts = {kLlvmProfile, kTraceable};
  WithLlvmReader(content, [&](sample::SampleProfileReader& profile) {
    if (profile.getProfiles().empty())
      throw Error("has no counts. Write it again with `etmprof profile`");
    facts.insert(profile.profileIsProbeBased() ? kProbes : kLines);
    if (profile.profileIsFS() || AsText(content).starts_with(kFlowSensitiveComment))
      facts.insert(kFlowSensitive);
    if (HasRustV0Names(profile)) facts.insert(kRustV0Names);
    if (const auto list = profile.getProfileSymbolList(); list && list->size())
      facts.insert(kSymbolList);
    if (profile.profileIsProbeBased() || HasUniqueNames(profile)) facts.insert(kUniqueNames);
  });
  if (reader.is_gcc())
    throw Error("is for LLVM, and GCC cannot read it. Write it with --format gcov");
  if (facts.contains(kProbes) && reader.family != Compiler::Family::kClang)
    throw Error("is a profile for clang, and {} cannot use it. Use clang", reader.name());
  return facts;
}

bool Matches(std::string_view text, const RE2& pattern) {
  return RE2::FullMatch(re2::StringPiece(text.data(), text.size()), pattern);
}

void SetOnce(std::string& place, const std::string& path) {
  if (!place.empty())
    throw Error("is of the same kind as {}, and a build takes one. Leave one out", place);
  place = path;
}

}  // namespace

// rustc's own functions, such as those of the allocator, have v0 names in every build.
bool ShowsRustV0(std::string_view function) {
  return function.starts_with("_R") && function.find("7___rustc") == function.npos;
}

void UsedProfiles::Add(const std::string& path, Bytes content, Compiler reader) {
  static const RE2 kClustersText(R"((?s)v1\r?\n.*)", RE2::Latin1),
      kOrderText(R"((?:\s|#[^\n]*\n)*[\w.$@]+(?:[ \t\r]*\n[ \t]*(?:[\w.$@]+|#[^\n]*)?)*\s*)",
                 RE2::Latin1);
  const std::string_view text = AsText(content);
  const bool are_clusters = Matches(text, kClustersText);
  if (are_clusters && reader.family != Compiler::Family::kClang)
    throw Error("is a profile for clang, and {} cannot use it. Use clang", reader.name());

  if (are_clusters || Matches(text, kOrderText)) {
    SetOnce(paths.order, are_clusters ? path + std::string(kOrderSuffix) : path);
    facts.insert(kSymbolOrder);
    if (are_clusters) {
      paths.clusters = path;
      facts.insert(kClusters);
    }
    if (text.find(sample::FunctionSamples::UniqSuffix) != text.npos) facts.insert(kUniqueNames);
  } else {
    const auto gcov_version = GcovVersionOf(content);
    facts.merge(gcov_version ? FactsOfGcov(*gcov_version, reader) : FactsOfLlvm(content, reader));
    SetOnce(paths.profile, path);
  }

  if (facts.contains(kClusters) && facts.contains(kProbes)) {
    throw Error(
        "clang cannot split functions that have pseudo-probes. Start again, with "
        "-fdebug-info-for-profiling in place of -fpseudo-probe-for-profiling");
  }
}

}  // namespace etmprof

#include "profile/profile_kinds.h"

#include <llvm/ProfileData/SampleProfReader.h>
#include <re2/re2.h>

#include "io/byte_reader.h"
#include "io/error.h"
#include "profile/gcov_format.h"
#include "symbolize/llvm_profile_file.h"

namespace etmprof {
namespace {

using enum ProfileKind;
namespace sample = llvm::sampleprof;

ProfileKinds KindsOfGcov(Bytes content, Compiler reader) {
  if (!reader.is_gcc())
    throw Error("is for GCC, and {} cannot read it. Write it with --format llvm", reader.name());
  ByteReader header(content, "the profile");
  header.U32();
  if (header.U32() != GcovVersionFor(reader.version) || reader.version < kOldestGcc) {
    throw Error("is not in the version that GCC {} reads. {}", reader.version,
                reader.version < kOldestGcc
                    ? fmt::format("Use GCC {} or later", kOldestGcc)
                    : fmt::format("Write it with --gcc-version {}", reader.version));
  }
  return {kGcov};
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

ProfileKinds KindsOfLlvm(Bytes content, Compiler reader) {
  ProfileKinds kinds = {kLlvm};
  ReadLlvmProfile(content, [&](sample::SampleProfileReader& profile) {
    if (profile.getProfiles().empty())
      throw Error("has no counts. Write it again with `etmprof profile`");
    kinds.insert(profile.profileIsProbeBased() ? kProbes : kLines);
    if (profile.profileIsFS() || AsText(content).starts_with(kFlowSensitiveComment))
      kinds.insert(kFlowSensitive);
    if (HasUniqueNames(profile)) kinds.insert(kUniqueNames);
  });
  if (reader.is_gcc())
    throw Error("is for LLVM, and GCC cannot read it. Write it with --format gcov");
  return kinds;
}

bool IsListOfSymbols(std::string_view text) {
  static const RE2 kNames(R"(([\w.$@]+\r?\n)+)", RE2::Latin1);
  return RE2::FullMatch(re2::StringPiece(text.data(), text.size()), kNames);
}

}  // namespace

ProfileKinds KindsOfProfile(Bytes content, Compiler reader) {
  const std::string_view text = AsText(content);
  const ProfileKinds kinds = text.starts_with("adcg")   ? KindsOfGcov(content, reader)
                             : text.starts_with("v1\n") ? ProfileKinds{kPropeller}
                             : IsListOfSymbols(text)    ? ProfileKinds{kSymbolOrder}
                                                        : KindsOfLlvm(content, reader);
  if (FlagsFor(reader, kinds).empty())
    throw Error("is a profile for clang, and {} cannot use it. Use clang", reader.name());
  return kinds;
}

}  // namespace etmprof

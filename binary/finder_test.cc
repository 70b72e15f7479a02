#include "binary/finder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "binary/kernel/module_name.h"
#include "tests/support/scratch.h"

namespace etmprof {
namespace {

class Finding : public ScratchTest {
 protected:
  Binary Find(const BinaryName& name, bool allows_other_build = false) {
    return BinaryFinder({{folder}, allows_other_build, true}).Find(name);
  }
};

TEST_F(Finding, ABuildIdFindsAFileOfAnyName) {
  Copy(kTinyB, "app");
  const auto wanted = Copy(kTinyA, "deep/renamed");
  for (const char* path : {"/bin/app", "/memfd:app", "[app]", "/a.ko.d/app", "/data/base.apk"})
    EXPECT_EQ(Find({path, kIdA}).code->path(), wanted) << path;
}

TEST_F(Finding, TheFullestCopyOfABuildIsTaken) {
  Copy(kTinyStripped, "1/app");
  const auto full = Copy(kTinyA, "2/app");
  EXPECT_EQ(Find({"/bin/app", kIdA}).debug->path(), full);
}

TEST_F(Finding, AnotherBuildIsNamedAndTakenOnlyIfAllowed) {
  const auto other = Copy(kTinyB, "app");
  const Binary refused = Find({"/bin/app", kIdA});
  EXPECT_FALSE(refused.code);
  EXPECT_EQ(refused.other_build->path(), other);
  EXPECT_EQ(Find({"/bin/app", kIdA}, true).code->path(), other);
}

TEST_F(Finding, WithoutABuildIdTheFoldersDecideOrItIsAmbiguous) {
  const auto system = Copy(kTinyA, "system/lib/app"), vendor = Copy(kTinyB, "vendor/lib/app");
  EXPECT_EQ(Find({"/vendor/lib/app"}).code->path(), vendor);
  const Binary ambiguous = Find({"/odm/lib/app"});
  EXPECT_FALSE(ambiguous.code);
  EXPECT_THAT(ambiguous.rivals, testing::ElementsAre(system, vendor));
}

TEST(Apks, AnotherAppsIsNeverAMatch) {
  const Apk mine{.path = "apps/base.apk", .package = "com.mine"};
  const std::array<const Apk*, 1> namesakes = {&mine};
  EXPECT_TRUE(MatchApk(namesakes, "/data/app/~~x==/com.mine-y==/base.apk").is_certain);
  EXPECT_EQ(MatchApk(namesakes, "/data/app/~~x==/com.other-y==/base.apk").apk, nullptr);
}

TEST(Modules, EveryFormOfANameIsTheKernels) {
  for (const char* path : {"[snd_pcm]", "/lib/snd-pcm.ko", "snd-pcm.ko.xz", "snd_pcm.ko.zst"})
    EXPECT_EQ(ModuleName(path), "snd_pcm");
}

}  // namespace

}  // namespace etmprof

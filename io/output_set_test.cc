#include "io/output_set.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "io/error.h"
#include "tests/support/scratch.h"

namespace etmprof {
namespace {

namespace fs = std::filesystem;
using Outputs = ScratchTest;

TEST_F(Outputs, AFailureLeavesEveryFileAsItWas) {
  Write("kept", "old");
  Write("removed", "old");
  fs::create_directory(folder / "blocked");
  OutputSet files(folder);
  files.Add(folder / "kept", "new");
  files.Add(folder / "added", "new");
  files.Remove(folder / "removed");
  files.Add(folder / "blocked", "new");
  EXPECT_THROW(files.Commit(), Error);
  EXPECT_EQ(Content("kept") + Content("removed"), "oldold");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 3);
}

TEST_F(Outputs, AFileKeepsItsModeAndALinkIsWrittenThrough) {
  Write("store", "old");
  fs::permissions(folder / "store", fs::perms{0640});
  fs::create_symlink("store", folder / "link");
  OutputSet files;
  files.Add(folder / "link", "new");
  files.Commit();
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(Content("store"), "new");
  EXPECT_EQ(fs::status(folder / "store").permissions(), fs::perms{0640});
}

}  // namespace

}  // namespace etmprof

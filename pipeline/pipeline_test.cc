#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include "pipeline/etmprof.h"
#include "pipeline/input_list.h"
#include "store/stored_list.h"
#include "tests/support/scratch.h"

namespace etmprof {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Stored : public ScratchTest {
 protected:
  // A list of those recordings, in which /app ran so many instructions.
  std::filesystem::path List(const std::string& name, std::initializer_list<uint64_t> ids,
                             uint64_t instructions) {
    Section section{.label = {"/app", "aa"}, .instructions = instructions};
    section.ranges.Add({0x1000, 0x1000}, instructions);
    StoredList list;
    list.counts.Add(std::move(section));
    RecordingIndex recordings;
    for (const uint64_t id : ids) recordings.Add(Holdings::Of(id));
    list.holdings = recordings.Finish();
    Write(name, SerializeStoredList(list));
    return folder / name;
  }

  static uint64_t Sum(std::vector<std::filesystem::path> lists) {
    return Read({std::move(lists)}).binaries.at(0).instructions;
  }
};

TEST_F(Stored, EachRecordingCountsOnce) {
  const auto one = List("one", {1}, 1), two = List("two", {2}, 10), both = List("both", {1, 2}, 11);
  EXPECT_EQ(Sum({one, two}), 11);
  EXPECT_EQ(Sum({one, one}), 1);
  EXPECT_EQ(Sum({one, both, two}), 11);
  EXPECT_THAT([&] { Sum({both, List("other", {2, 3}, 110)}); },
              ThrowsMessage<std::runtime_error>(HasSubstr("1 of its 2 recordings")));
}

TEST_F(Stored, ABadInputCostsOnlyItself) {
  Write("bad", "words");
  const Outcome outcome = Read({{List("one", {1}, 5), folder / "bad"}});
  EXPECT_EQ(outcome.binaries.at(0).instructions, 5);
  EXPECT_THAT(outcome.warnings, testing::Contains(HasSubstr("not a recording or a branch list")));
}

TEST_F(Stored, AFileSizeLimitThrowsAndChangesNothing) {
  const auto all = List("all", {1}, 1), more = List("more", {2}, 10);
  const std::string before = Content("all");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{20, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  std::string error;
  try {
    Merge({{all, more}}, all);
  } catch (const std::runtime_error& thrown) {
    error = thrown.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(error, HasSubstr("too large"));
  EXPECT_EQ(Content("all"), before);
}

using ListFile = ScratchTest;

TEST_F(ListFile, ReadsTheSameAsPeopleSaveIt) {
  for (const char* text : {"a b\nc\n", "a b\r\nc",
                           "\xef\xbb\xbf"
                           "a b\nc\n",
                           "# lists\n\n  \"a b\"\t\rc \n"}) {
    Write("list", text);
    EXPECT_THAT(ReadListFile(folder / "list"), ElementsAre("a b", "c")) << text;
  }
}

TEST(WeightedInput, IsSplitAtTheFirstComma) {
  const auto input = ParseWeightedInput("0.25,a,b");
  ASSERT_TRUE(input);
  EXPECT_EQ(input->path, "a,b");
  EXPECT_EQ(4 * input->weight.numerator, input->weight.denominator);
  for (const char* wrong : {"a", "0,a", "-1,a", "x,a"})
    EXPECT_FALSE(ParseWeightedInput(wrong)) << wrong;
}

}  // namespace
}  // namespace etmprof

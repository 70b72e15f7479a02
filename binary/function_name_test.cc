#include "binary/function_name.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace etmprof {
namespace {

// The function and its kind, and then its records in LLVM and in GCC before version 16.
std::string Parsed(std::string_view symbol) {
  constexpr std::array kKinds = {"whole", "part", "shared"};
  const FunctionName name = FunctionName::Of(symbol);
  return fmt::format("{} {} {} {}", name.function, kKinds[static_cast<size_t>(name.kind)],
                     RecordInLlvm(name.function), RecordInEarlyGcc(name.function));
}

TEST(FunctionName, CopiesAndOtherNames) {
  for (const char* symbol : {"f", "f.constprop.0.isra.0", "f.specialized.2", "f.llvm.123", "f.7",
                             "f.lto_priv.0", "f.cfi", "f@@V1"})
    EXPECT_EQ(Parsed(symbol), "f whole f f") << symbol;
}

TEST(FunctionName, Parts) {
  for (const char* symbol : {"f.cold", "f.cold.1", "f.part.0.constprop.0", "f.1.extracted",
                             "f.__part.3", "f._loopfn.0", "f.llvm.123.resume"})
    EXPECT_EQ(Parsed(symbol), "f part f f") << symbol;
  EXPECT_EQ(FunctionName::Of("OUTLINED_FUNCTION_2").kind, FunctionName::Kind::kShared);
}

TEST(FunctionName, PartsThatRunInTheirParentsFrame) {
  EXPECT_EQ(FunctionName::SplitFrom("work.isra.0.cold"), "work.isra.0");
  EXPECT_EQ(FunctionName::SplitFrom("work.__part.2"), "work");
  EXPECT_EQ(FunctionName::SplitFrom("work.part.0"), "");
}

TEST(FunctionName, BodiesKeepTheirNamesAndShareARecord) {
  EXPECT_EQ(Parsed("f._omp_fn.1.cold"), "f._omp_fn.1 part f f");
  EXPECT_EQ(Parsed("f.omp_outlined.2"), "f.omp_outlined.2 whole f f");
  EXPECT_EQ(Parsed("f._McrcMsve.llvm.5"), "f._McrcMsve whole f f");
  EXPECT_EQ(Parsed("f.Frame.destroy"), "f.Frame.destroy whole f f");
}

TEST(FunctionName, AUniqueNameIsTheFunctionsOwn) {
  EXPECT_EQ(RecordInLlvm(FunctionName::Of("f.__uniq.42.llvm.5").function), "f.__uniq.42");
  EXPECT_EQ(RecordInLlvm("f.__uniq.42._Mcrc"), "f.__uniq.42._Mcrc");
  EXPECT_EQ(RecordInLlvm("f.__uniq.42.omp_outlined"), "f");
}

TEST(FunctionName, RustsDotsAreNoSuffix) {
  const FunctionName name = FunctionName::Of("_ZN10$LT$a..cold3say17h0123456789abcdefE.llvm.5");
  EXPECT_EQ(name.function, "_ZN10$LT$a..cold3say17h0123456789abcdefE");
  EXPECT_EQ(name.kind, FunctionName::Kind::kWhole);
}

}  // namespace
}  // namespace etmprof

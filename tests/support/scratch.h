#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace etmprof {

// Builds of tiny.c.
inline const std::filesystem::path kTinyA = "tests/support/tiny_a",  // Build id aaaa…
    kTinyB = "tests/support/tiny_b",                                 // Other code, and bbbb…
    kTinyStripped = "tests/support/tiny_stripped";                   // kTinyA's code alone.
inline const std::string kIdA(40, 'a'), kIdB(40, 'b');

// A test with an empty folder of its own.
class ScratchTest : public testing::Test {
 protected:
  ScratchTest() { std::filesystem::create_directories(folder); }

  std::filesystem::path Copy(const std::filesystem::path& file, const std::string& name) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::filesystem::copy_file(file, folder / name);
    return folder / name;
  }
  void Write(const std::string& name, const std::string& content) const {
    std::ofstream(folder / name) << content;
  }
  std::string Content(const std::string& name) const {
    std::ifstream file(folder / name);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) /
      testing::UnitTest::GetInstance()->current_test_info()->name();
};

}  // namespace etmprof

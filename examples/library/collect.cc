// A fleet's collector: adds uploads to a stored list, and writes the profile of all so far.
#include <algorithm>
#include <iostream>
#include <string_view>

#include "pipeline/etmprof.h"

int main(int argc, char** argv) try {
  if (argc < 5) {
    std::cerr << "usage: collect SYMDIR LIST PROFILE UPLOAD... [--for BINARY...]\n";
    return 2;
  }
  const std::filesystem::path symdir = argv[1], list = argv[2], profile = argv[3];
  char** const end = argv + argc;
  char** const option = std::find(argv + 4, end, std::string_view("--for"));
  const std::vector<std::filesystem::path> targets(option == end ? end : option + 1, end);

  etmprof::Inputs uploads{.paths = {argv + 4, option}, .symdirs = {symdir}};
  uploads.paths.push_back(list);  // On the first day it is missing, which is only a warning.
  for (const std::string& warning : etmprof::Merge(uploads, list).warnings)
    std::cerr << "warning: " << warning << '\n';

  const etmprof::Inputs stored{.paths = {list}, .symdirs = {symdir}};
  for (const auto& binary : etmprof::Read(stored).binaries)
    std::cout << binary.path << ": " << binary.instructions << " instructions\n";
  for (const std::string& warning :
       etmprof::WriteProfile(stored, "llvm", profile, targets).warnings)
    std::cerr << "warning: " << warning << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

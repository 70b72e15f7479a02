// Turns a kernel's flow file into trace, and writes down what ran. kernel_run.py describes the
// files, which are in FOLDER: it reads `exceptions`, and writes `trace`, `truth`, `branches` and
// `paths`.
#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

#include "io/error.h"
#include "io/input_file.h"
#include "io/output_file.h"
#include "tests/kernelgen/kernel_trace_unit.h"
#include "tests/kernelgen/replay.h"

namespace kernelgen {
namespace {

std::vector<Exception> ReadExceptions(const std::filesystem::path& path) {
  std::ifstream lines(path);
  if (!lines) throw etmprof::Error("{} cannot be read", path.string());
  std::vector<Exception> exceptions;
  for (uint64_t type = 0, vector = 0, address = 0;
       lines >> std::hex >> type >> vector >> address;) {
    exceptions.push_back({static_cast<uint8_t>(type), vector, address});
  }
  return exceptions;
}

std::string TextOf(const Tally& tally) {
  std::string text;
  for (const auto& [pair, count] : tally) {
    text += fmt::format("{:x} {:x} {}\n", pair.first, pair.second, count);
  }
  return text;
}

void Encode(bool is_ete, const std::filesystem::path& flow, const std::filesystem::path& folder) {
  KernelTraceUnit unit(is_ete);
  const Truth truth =
      Replay(etmprof::MapFile(flow).view, ReadExceptions(folder / "exceptions"), unit);
  etmprof::WriteOutput(folder / "trace", unit.chunks());
  etmprof::WriteOutput(folder / "paths", unit.PathsText());
  etmprof::WriteOutput(folder / "truth", TextOf(truth.instructions));
  etmprof::WriteOutput(folder / "branches", TextOf(truth.branches));
}

}  // namespace
}  // namespace kernelgen

int main(int argc, char** argv) {
  const std::string_view protocol = argc == 4 ? argv[1] : "";
  if (protocol != "ete" && protocol != "etm4") {
    std::cerr << "usage: encode ete|etm4 FLOW FOLDER\n";
    return 2;
  }
  try {
    kernelgen::Encode(protocol == "ete", argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::cerr << "encode: " << error.what() << '\n';
    return 1;
  }
}

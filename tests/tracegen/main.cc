// Makes simulated ETM recordings, with the truth, from what a program does under QEMU.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <fstream>

#include "io/error.h"
#include "io/output_file.h"
#include "tests/tracegen/flow.h"
#include "tests/tracegen/footprint.h"
#include "tests/tracegen/machine.h"

namespace tracegen {
namespace {

namespace fs = std::filesystem;
using etmprof::Error;

// Does not return. The empty environment and the fixed seed make runs repeatable.
void Capture(const std::string& flow, const std::vector<std::string>& command, bool stacks) {
  const fs::path plugin = fs::canonical("/proc/self/exe").parent_path() / "capture.so";
  std::vector<std::string> words = {
      "qemu-aarch64",
      "-seed",
      "1",
      "-cpu",
      "cortex-a76",
      "-L",
      "/usr/aarch64-linux-gnu",
      "-0",
      fs::path(command[0]).filename(),
      "-plugin",
      plugin.string() + ",out=" + flow + (stacks ? ",registers=on" : "")};
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvpe(arguments[0], arguments.data(), &arguments.back());
  throw Error("qemu-aarch64 cannot be started: install qemu-user");
}

struct EncodeFiles {
  std::string name, symdir, vdso;
  bool stacks = false;
};

void Encode(const MachineOptions& options, const std::vector<std::string>& flows,
            const EncodeFiles& files) {
  const auto& [name, symdir, vdso, with_stacks] = files;
  if (options.dialect == PerfWriter::Dialect::kPerfPerThread &&
      (flows.size() > 1 || options.cpus > 1)) {
    throw Error("--dialect per-thread needs one flow and --cpus 1");
  }
  GuestBinaries binaries;
  if (!vdso.empty()) binaries.emplace(kVdso, GuestBinary::Vdso(vdso));
  Frames frames;
  StackTruth stacks;
  CallTruth calls;
  const bool with_calls = with_stacks && options.trace.cycle_threshold;
  std::vector<GuestProcess> processes;
  processes.reserve(flows.size());
  for (const std::string& flow : flows)
    processes.push_back(ReplayFlow(flow, binaries, with_stacks ? &frames : nullptr));

  std::ofstream recording(name + ".data", std::ios::binary);
  const Truth truth = RunMachine(options, std::move(processes), recording,
                                 with_stacks ? &stacks : nullptr, with_calls ? &calls : nullptr);
  if (!recording.flush()) throw Error("{}.data cannot be written", name);
  etmprof::WriteOutput(name + ".truth", truth.Text());
  if (with_stacks) etmprof::WriteOutput(name + ".stacks", stacks.Text());
  if (with_calls) etmprof::WriteOutput(name + ".calls", calls.Text());

  if (symdir.empty()) return;
  for (const auto& [path, binary] : binaries) {
    if (binary.source.empty()) continue;
    const fs::path copy = symdir / fs::path(binary.recorded_path).relative_path();
    fs::create_directories(copy.parent_path());
    fs::remove(copy);
    fs::copy_file(binary.source, copy);
  }
}

void AddMachineFlags(CLI::App& command, MachineOptions& options) {
  using enum PerfWriter::Dialect;
  const std::map<std::string, PerfWriter::Dialect> dialects = {
      {"simpleperf", kSimpleperf}, {"perf", kPerf}, {"per-thread", kPerfPerThread}};
  command.add_option("--dialect", options.dialect, "simpleperf, perf or per-thread")
      ->transform(CLI::CheckedTransformer(dialects).description(""));
  command.add_flag("--ete", options.trace.ete, "ETE trace units, not ETMv4");
  command.add_flag("--vmid", options.trace.thread_in_vmid, "Put the thread in the VMID");
  command.add_flag("--broadcast", options.trace.branch_broadcast, "Branch broadcast");
  command.add_flag("--cycles", options.trace.cycle_counts, "Cycle counts");
  command
      .add_option(
          "--time", options.trace.cycle_threshold,
          "True cycle counts with this threshold, and a true clock. --stacks adds NAME.calls")
      ->check(CLI::Range(1, 127))
      ->each([&](const std::string&) { options.trace.cycle_counts = true; });
  command.add_option("--return-stack", options.trace.return_stack, "Entries of the return stack");
  command.add_option("--timestamps", options.trace.timestamp_every, "A timestamp every N atoms");
  command.add_flag("--raw", options.raw, "An unformatted buffer a CPU, as from TRBE");
  command.add_flag("--wrapped", options.wrapped, "Chunks have lost their start");
  command.add_flag("--threads", options.threads, "Move to a new thread at each interrupt");
  command.add_option("--cpus", options.cpus)->check(CLI::Range(1, 48));
  command.add_option("--page-size", options.page_size)->check(CLI::IsMember({4096, 16384, 65536}));
  command.add_option("--chunk-bytes", options.chunk_bytes)->check(CLI::Range(256, 1 << 30));
  command.add_option("--interrupt", options.interrupt_every, "An interrupt every N blocks")
      ->check(CLI::PositiveNumber);
  command.add_option("--overflow", options.overflow_every, "An overflow every N blocks");
  command.add_option("--strobe", options.strobe_every, "A pause in the trace every N blocks");
  command.add_option("--lose", options.lose_every, "The recorder loses every Nth chunk");
  command.add_option("--attach", options.attach_after, "Start when each thread has run N blocks");
  command.add_option("--only", options.only_traced,
                     "Trace only the binary with this recorded path");
  command.add_option("--seed", options.seed);
}

int Run(int argc, char** argv) {
  CLI::App app("Makes simulated ETM recordings, with the truth.", "tracegen");
  app.require_subcommand(1);
  std::string output;
  bool stacks = false, misses = false;
  std::optional<uint64_t> until;
  EncodeFiles files;
  std::vector<std::string> operands;
  MachineOptions options;

  CLI::App& capture = *app.add_subcommand("capture", "Run an AArch64 program under QEMU");
  capture.add_option("-o", output, "The flow file to write")->required();
  capture.add_option("COMMAND", operands)->required();
  capture.add_flag("--stacks", stacks, "Note the registers that true stacks come from");
  capture.callback([&] { Capture(output, operands, stacks); });

  CLI::App& encode =
      *app.add_subcommand("encode", "Replay flows, one process each, as a recording");
  encode.add_option("-o", files.name, "Writes NAME.data and NAME.truth")->required();
  encode.add_option("FLOW", operands)->required()->check(CLI::ExistingFile);
  encode.add_option("--symdir", files.symdir, "Copy the binaries that ran to this folder");
  encode.add_option("--vdso", files.vdso, "The vDSO's file, which signal handlers return to");
  encode.add_flag("--stacks", files.stacks, "Also write NAME.stacks");
  AddMachineFlags(encode, options);
  encode.callback([&] { Encode(options, operands, files); });

  CLI::App& count =
      *app.add_subcommand("count", "Print a run's instructions, taken branches and pages");
  count.add_option("FLOW_AND_BINARY", operands)->required()->expected(2);
  count.add_option("--until", until, "Stop as the function at this file offset first starts");
  count.add_flag("--misses", misses, "Add those of an instruction cache and a TLB");
  count.callback([&] { fmt::print("{}\n", Footprint(operands[0], operands[1], until, misses)); });

  CLI11_PARSE(app, argc, argv);
  return 0;
}

}  // namespace
}  // namespace tracegen

int main(int argc, char** argv) {
  try {
    return tracegen::Run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tracegen: " << error.what() << '\n';
    return 1;
  }
}

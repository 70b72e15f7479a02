// A plugin for QEMU's user mode that writes the flow file named by its one argument, out=FILE.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "tests/tracegen/flow_format.h"

// Debian ships no header for plugins.
extern "C" {
int qemu_plugin_version = 1;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void*, void (*)(unsigned, void*), int, void*);
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void*), void*);
size_t qemu_plugin_tb_n_insns(void*);
void* qemu_plugin_tb_get_insn(void*, size_t);
void* qemu_plugin_insn_haddr(void*);
}

namespace tracegen {
namespace {

struct Mapping {
  uint64_t start, end, offset;
  uint32_t file;
};

FILE* out;
std::filesystem::path out_folder;
std::vector<std::string> files;
std::vector<Mapping> mappings;
uintptr_t blocks;

[[noreturn]] void Fail(const char* why) {
  std::fprintf(stderr, "tracegen: %s\n", why);
  std::_Exit(1);
}

void Put(std::initializer_list<uint64_t> words) {
  for (const uint32_t word : words) fwrite_unlocked(&word, sizeof word, 1, out);
}

uint32_t FileNumber(const std::filesystem::path& file) {
  const std::string path = file.parent_path() == out_folder ? file.filename() : file;
  const size_t number = std::ranges::find(files, path) - files.begin();
  if (number == files.size()) {
    files.push_back(path);
    Put({kFlowFile, path.size()});
    std::fwrite(path.data(), 1, path.size(), out);
  }
  return number;
}

// The guest's files are mapped into the emulator's own address space.
Mapping MappingOf(uint64_t host) {
  for (const Mapping& known : mappings) {
    if (host >= known.start && host < known.end) return known;
  }
  std::ifstream maps("/proc/self/maps");
  for (std::string line, rights; std::getline(maps, line);) {
    Mapping mapping{};
    char dash = 0;
    std::istringstream(line) >> std::hex >> mapping.start >> dash >> mapping.end >> rights >>
        mapping.offset;
    const size_t path = line.find('/');
    if (host < mapping.start || host >= mapping.end || path == std::string::npos) continue;
    mapping.file = FileNumber(line.substr(path));
    return mappings.emplace_back(mapping);
  }
  Fail("the program ran code that is in no file");
}

void OnExecute(unsigned thread, void* block) {
  if (thread != 0) Fail("only single-threaded programs can be captured");
  Put({reinterpret_cast<uintptr_t>(block)});
}

void OnTranslate(uint64_t, void* block) {
  const auto host =
      reinterpret_cast<uintptr_t>(qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0)));
  const Mapping mapping = MappingOf(host);
  Put({kFlowBlock, mapping.file, host - mapping.start + mapping.offset,
       qemu_plugin_tb_n_insns(block)});
  // NOLINTNEXTLINE(performance-no-int-to-ptr): QEMU hands the number back.
  qemu_plugin_register_vcpu_tb_exec_cb(block, OnExecute, 0, reinterpret_cast<void*>(blocks++));
}

void OnExit(uint64_t, void*) {
  Put({kFlowEnd});
  if (std::fclose(out) != 0) Fail("the flow file cannot be written");
}

}  // namespace

extern "C" int qemu_plugin_install(uint64_t id, const void*, int argc, char** argv) {
  if (argc != 1 || !std::string_view(argv[0]).starts_with("out="))
    Fail("the plugin needs out=FILE");
  const char* path = argv[0] + 4;
  out = std::fopen(path, "wb");
  if (!out) Fail("the flow file cannot be created");
  out_folder = std::filesystem::canonical(path).parent_path();
  qemu_plugin_register_vcpu_tb_trans_cb(id, OnTranslate);
  qemu_plugin_register_atexit_cb(id, OnExit, nullptr);
  return 0;
}

}  // namespace tracegen

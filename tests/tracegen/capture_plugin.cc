// A plugin for QEMU's user mode that writes the flow file out=FILE. With registers=on, it also
// notes the registers after each call, indirect branch, system call and signal.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "tests/tracegen/flow_format.h"

// Debian ships no header for plugins.
extern "C" {
int qemu_plugin_version = 1;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void*, void (*)(unsigned, void*), int, void*);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t, uint64_t,
                                                             uint64_t, uint64_t, uint64_t, uint64_t,
                                                             uint64_t, uint64_t, uint64_t));
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void*), void*);
size_t qemu_plugin_tb_n_insns(void*);
uint64_t qemu_plugin_tb_vaddr(void*);
void* qemu_plugin_tb_get_insn(void*, size_t);
void* qemu_plugin_insn_haddr(void*);

// QEMU 7.2 gives plugins no registers, but exports what its debugger reads them with. These are
// weak so that a QEMU which does not still captures programs with one thread and no signal.
struct GByteArray {
  const uint8_t* data;
};
GByteArray* g_byte_array_new();
GByteArray* g_byte_array_set_size(GByteArray*, unsigned);
[[gnu::weak]] void* qemu_get_cpu(int);
[[gnu::weak]] int aarch64_cpu_gdb_read_register(void*, GByteArray*, int);
[[gnu::weak]] extern uint64_t default_rt_sigreturn;
}

namespace tracegen {
namespace {

struct Mapping {
  uint64_t start, end, offset;
  uint32_t file;
};

struct Place {
  uint64_t file, offset;
};

struct Translated {
  uint32_t number;
  uint64_t address;
  bool may_change_frame;
};

struct Thread {
  void* cpu = nullptr;
  GByteArray* buffer = nullptr;
  uint32_t number = 0;
  bool has_run = false;
  bool owes_registers = true;
};

FILE* out;
std::filesystem::path out_folder;
bool notes_registers;
std::vector<std::string> files;
std::vector<Mapping> mappings;
std::deque<Translated> blocks;
uint64_t host_minus_guest;
std::set<uint64_t> handlers;
std::map<uint64_t, uint32_t> thread_of_stack;
std::atomic<uint32_t> spawned;
uint32_t last_thread;
std::mutex mutex;
thread_local Thread thread;

[[noreturn]] void Fail(const char* why) {
  std::fprintf(stderr, "tracegen: %s\n", why);
  std::_Exit(1);
}

std::unique_lock<std::mutex> Lock() {
  return spawned ? std::unique_lock(mutex) : std::unique_lock<std::mutex>();
}

void Put(std::initializer_list<uint64_t> words) {
  for (const uint32_t word : words) fwrite_unlocked(&word, sizeof word, 1, out);
}

void PutThread() {
  if (std::exchange(last_thread, thread.number) != thread.number) Put({kFlowThread, thread.number});
}

void PutRegisters(const Registers& registers) {
  Put({kFlowRegisters});
  fwrite_unlocked(&registers, sizeof registers, 1, out);
}

template <class T>
T ReadGuest(uint64_t address) {
  T value;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the guest's memory is the emulator's.
  std::memcpy(&value, reinterpret_cast<const void*>(address + host_minus_guest), sizeof value);
  return value;
}

// They are all up to date when a block starts. 31 is the stack pointer, and 32 the PC.
uint64_t ReadRegister(unsigned cpu, int number) {
  if (!aarch64_cpu_gdb_read_register) Fail("stacks, signals and threads need Debian 12's QEMU 7.2");
  if (!thread.cpu) {
    thread.cpu = qemu_get_cpu(cpu);
    thread.buffer = g_byte_array_new();
  }
  aarch64_cpu_gdb_read_register(thread.cpu, g_byte_array_set_size(thread.buffer, 0), number);
  uint64_t value = 0;
  std::memcpy(&value, thread.buffer->data, sizeof value);
  return value;
}

Registers ReadRegisters(unsigned cpu) {
  return {ReadRegister(cpu, 30), ReadRegister(cpu, 31), ReadRegister(cpu, 32)};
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

Place PlaceOf(uint64_t address) {
  if (&default_rt_sigreturn && address - default_rt_sigreturn < 8)
    return {FileNumber(kVdso), address - default_rt_sigreturn};
  const uint64_t host = address + host_minus_guest;
  const Mapping mapping = MappingOf(host);
  return {mapping.file, host - mapping.start + mapping.offset};
}

// As a handler starts, the stack has room for a siginfo_t, and then the interrupted ucontext_t.
void NoteSignal(unsigned cpu) {
  constexpr uint64_t kSavedRegisters = 552, kSigbus = 7, kSigsegv = 11;
  const Registers now = ReadRegisters(cpu);
  if (now.lr != default_rt_sigreturn) return;  // The program called the handler itself.
  const uint64_t signal = ReadRegister(cpu, 0);
  const auto saved = ReadGuest<Registers>(now.sp + kSavedRegisters);
  const Place place = PlaceOf(saved.pc);
  if (notes_registers) PutRegisters(saved);
  Put({kFlowSignal, place.file, place.offset, signal == kSigbus || signal == kSigsegv});
  thread.owes_registers = true;
}

void OnExecute(unsigned cpu, void* translated) {
  const auto lock = Lock();
  const auto& block = *static_cast<const Translated*>(translated);
  if (!std::exchange(thread.has_run, true) && spawned)
    thread.number = thread_of_stack.at(ReadRegisters(cpu).sp);
  PutThread();
  if (handlers.contains(block.address)) NoteSignal(cpu);
  if (std::exchange(thread.owes_registers, block.may_change_frame) && notes_registers)
    PutRegisters(ReadRegisters(cpu));
  Put({block.number});
}

// BL, any branch to a register, or SVC.
bool MayChangeFrame(uint32_t op) {
  return op >> 26 == 0x25 || op >> 25 == 0x6b || op >> 24 == 0xd4;
}

void OnTranslate(uint64_t, void* block) {
  const auto lock = Lock();
  const uint64_t address = qemu_plugin_tb_vaddr(block), size = qemu_plugin_tb_n_insns(block);
  host_minus_guest =
      reinterpret_cast<uintptr_t>(qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0))) -
      address;
  const Place place = PlaceOf(address);
  Put({kFlowBlock, place.file, place.offset, size});
  blocks.push_back({static_cast<uint32_t>(blocks.size()), address,
                    MayChangeFrame(ReadGuest<uint32_t>(address + 4 * (size - 1)))});
  qemu_plugin_register_vcpu_tb_exec_cb(block, OnExecute, 0, &blocks.back());
}

void OnSystemCall(uint64_t, unsigned, int64_t number, uint64_t first, uint64_t second, uint64_t,
                  uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) {
  constexpr int64_t kSigaction = 134, kClone = 220;
  constexpr uint64_t kCloneThread = 0x10000;
  const auto lock = Lock();
  if (number == kSigaction && second) {
    handlers.insert(ReadGuest<uint64_t>(second));
  } else if (number == kClone && (first & kCloneThread)) {
    PutThread();
    Put({kFlowSpawn, thread_of_stack[second] = ++spawned});
  }
}

void OnExit(uint64_t, void*) {
  const auto lock = Lock();
  Put({kFlowEnd});
  if (std::fclose(out) != 0) Fail("the flow file cannot be written");
}

}  // namespace

extern "C" int qemu_plugin_install(uint64_t id, const void*, int argc, char** argv) {
  if (argc < 1 || !std::string_view(argv[0]).starts_with("out=")) Fail("the plugin needs out=FILE");
  notes_registers = argc > 1 && std::string_view(argv[1]) == "registers=on";
  const char* path = argv[0] + 4;
  out = std::fopen(path, "wb");
  if (!out) Fail("the flow file cannot be created");
  out_folder = std::filesystem::canonical(path).parent_path();
  qemu_plugin_register_vcpu_tb_trans_cb(id, OnTranslate);
  qemu_plugin_register_vcpu_syscall_cb(id, OnSystemCall);
  qemu_plugin_register_atexit_cb(id, OnExit, nullptr);
  return 0;
}

}  // namespace tracegen

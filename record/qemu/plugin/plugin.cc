// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
//
// The plugin that etmprof has QEMU load. It runs inside QEMU, which is under the GPL, so this
// folder may be used under that licence too, and uses nothing else of etmprof.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>

#include "record/qemu/plugin/code_map.h"
#include "record/qemu/plugin/guest_exec.h"
#include "record/qemu/plugin/qemu_api.h"
#include "record/qemu/plugin/thread_tracer.h"

namespace etmprof::qemu {
namespace {

using Request = Slot::Request;

constexpr uint64_t kWithoutTag = (uint64_t{1} << 48) - 1;

// AArch64's numbers.
enum SystemCall : int64_t {
  kExit = 93,
  kExitGroup = 94,
  kSigaction = 134,
  kSigreturn = 139,
  kMunmap = 215,
  kMremap = 216,
  kClone = 220,
  kExecve = 221,
  kMmap = 222,
  kExecveat = 281,
};

// QEMU translates one block at a time, and never forks meanwhile. So these need no lock. They are
// never destroyed, since threads run on while one exits.
struct Process {
  Channel* channel;
  std::string program;
  CodeMap code;
  std::set<Block> blocks;
};
Process* process;
std::atomic<uint64_t> guest_distance;
std::atomic<bool> has_threads;

std::array<std::atomic<uint64_t>, 65> handlers;  // By signal.
std::atomic<uint64_t> handler_bits;              // A bit for each, by its address.

struct Thread {
  ThreadTracer tracer;
  bool has_new_code = false;
  bool is_recorded = false;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Thread thread;

void Ask(Request request) {
  Channel& channel = *process->channel;
  Slot& slot = *thread.tracer.trace.slot;
  if (thread.is_recorded) {
    slot.request = request;
    slot.state = Slot::kWaiting;
    ++channel.doorbell;
    Wake(channel.doorbell);
    while (slot.state == Slot::kWaiting && !channel.is_closed) {
      Wait(slot.state, Slot::kWaiting);
      if (kill(channel.recorder, 0) != 0 && errno == ESRCH) channel.is_closed = true;
    }
  }
  thread.tracer.trace.Restart();
  thread.has_new_code = false;
}

void Ask(Request request, const std::string& text) {
  auto& room = thread.tracer.trace.slot->text;
  room[text.copy(room.data(), room.size() - 1)] = '\0';
  Ask(request);
}

void Announce(const Mapping& mapping) {
  Slot& slot = *thread.tracer.trace.slot;
  slot.start = mapping.start + mapping.tag;
  slot.size = mapping.end - mapping.start;
  slot.offset = mapping.offset;
  Ask(Request::kMap, mapping.file);
}

void TakeSlot() {
  Channel& channel = *process->channel;
  Slot*& own = thread.tracer.trace.slot;
  thread.is_recorded = false;
  for (uint32_t index = 0; index < channel.slots.size() && !thread.is_recorded; ++index) {
    own = &channel.slots[index];
    uint32_t free = Slot::kFree;
    thread.is_recorded = own->state.compare_exchange_strong(free, Slot::kRunning);
    if (!thread.is_recorded) continue;
    for (uint32_t used = channel.slots_used; used <= index;)
      channel.slots_used.compare_exchange_weak(used, index + 1);
  }
  if (!thread.is_recorded) {
    ++channel.threads_without_slots;
    own = new Slot();
  }
  own->pid = getpid();
  own->tid = gettid();
  thread.tracer.trace.Restart();
}

void StartThread() {
  TakeSlot();
  Ask(Request::kThread);
}

void StartProcess() {
  TakeSlot();
  Ask(Request::kProcess, std::filesystem::path(process->program).filename());
  std::ranges::for_each(process->code.all(), Announce);
}

void EndThread() {
  thread.tracer.Finish();
  Ask(Request::kExit);
  std::exchange(thread.tracer.trace.slot, nullptr)->state = Slot::kFree;
}

[[gnu::noinline]] void RunSlowly(const Block& block) {
  ThreadTracer& tracer = thread.tracer;
  if (!tracer.trace.slot) [[unlikely]]
    StartThread();
  tracer.Run(block);
  if (tracer.trace.is_full()) [[unlikely]]
    tracer.Pause([] { Ask(Request::kDrain); });
}

void OnExecute(unsigned, void* own) {
  const Block& block = *static_cast<const Block*>(own);
  if (!thread.tracer.TryRun(block)) RunSlowly(block);
}

void OnTranslate(uint64_t, void* translated) {
  const uint64_t start = qemu_plugin_tb_vaddr(translated),
                 size = qemu_plugin_tb_n_insns(translated);
  const auto* code =
      static_cast<const uint32_t*>(qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(translated, 0)));
  if (!code) return;  // It cannot be read, so it will fault.
  guest_distance = reinterpret_cast<uintptr_t>(code) - start;
  bool is_new = false;
  const Mapping& mapping = process->code.At(start, reinterpret_cast<uintptr_t>(code), is_new);
  if (is_new) {
    if (!thread.tracer.trace.slot) StartThread();
    thread.tracer.Pause([&] { Announce(mapping); });
  }
  thread.has_new_code = process->channel->has_run_code = true;
  const Block& block =
      *process->blocks.insert(Block::Of(start + mapping.tag, size, code[size - 1])).first;
  qemu_plugin_register_vcpu_tb_exec_cb(translated, OnExecute, 0, const_cast<Block*>(&block));
}

uint64_t BitOf(uint64_t address) { return uint64_t{1} << address / 4 % 64; }

void ExecUnderQemu(int folder, uint64_t path, uint64_t words, uint64_t environment) {
  const auto launch = LaunchForExec(*process->channel, {guest_distance}, process->program, folder,
                                    path, words, environment);
  if (!launch) return Ask(Request::kDrain);
  EndThread();
  Exec(*launch);
}

void OnSystemCall(uint64_t, unsigned, int64_t number, uint64_t first, uint64_t second,
                  uint64_t third, uint64_t fourth, uint64_t, uint64_t, uint64_t, uint64_t) {
  if (!thread.tracer.trace.slot) return;
  thread.tracer.MakeSystemCall(number == kSigreturn);
  if (number == kSigaction && second && first < handlers.size()) {
    const uint64_t handler = handlers[first] = GuestMemory{guest_distance}.Word(second);
    handler_bits |= BitOf(handler);
  }
  if (number == kClone && (first & CLONE_THREAD)) has_threads = true;
  if (number == kExit || number == kExitGroup) return EndThread();
  if (number == kExecve) return ExecUnderQemu(AT_FDCWD, first, second, third);
  if (number == kExecveat) return ExecUnderQemu(static_cast<int>(first), second, third, fourth);
  // Trace is in the order in which it was taken, and the start-up order needs what ran first.
  if (thread.tracer.trace.is_full() || (thread.has_new_code && (has_threads || number == kClone)))
    Ask(Request::kDrain);
}

void OnReturn(uint64_t, unsigned, int64_t number, int64_t) {
  if (number == kMmap || number == kMunmap || number == kMremap) process->code.NoteChange();
}

// From the words that LaunchOf() gave it.
std::string ProgramOfQemu() {
  std::ifstream words("/proc/self/cmdline");
  std::string word;
  while (std::getline(words, word, '\0') && word != "-0") {
  }
  for (int i = 0; i < 3; ++i) std::getline(words, word, '\0');
  std::error_code error;
  return std::filesystem::absolute(word, error);
}

}  // namespace

bool IsHandler(const Block& block) {
  return (handler_bits.load(std::memory_order_relaxed) & BitOf(block.start)) &&
         std::ranges::any_of(
             handlers, [&](uint64_t handler) { return handler == (block.start & kWithoutTag); });
}

bool IsFaultHandler(uint64_t address) {
  return std::ranges::any_of(std::array{SIGILL, SIGTRAP, SIGBUS, SIGSEGV}, [&](int signal) {
    return handlers[signal] == (address & kWithoutTag);
  });
}

extern "C" {

// Each QEMU refuses versions that are too old or too new.
[[gnu::visibility("default")]] int qemu_plugin_version = qemu_plugin_get_registers ? 2 : 1;

// Takes channel=FILE.
[[gnu::visibility("default")]] int qemu_plugin_install(uint64_t id, const void*, int count,
                                                       char** arguments) {
  const int file = count == 1 ? open(std::strchr(arguments[0], '=') + 1, O_RDWR | O_CLOEXEC) : -1;
  void* const memory = mmap(nullptr, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED) return 1;
  madvise(memory, sizeof(Channel), MADV_DONTDUMP);
  process = new Process{static_cast<Channel*>(memory), ProgramOfQemu()};
  StartProcess();
  pthread_atfork(nullptr, nullptr, StartProcess);
  qemu_plugin_register_vcpu_tb_trans_cb(id, OnTranslate);
  qemu_plugin_register_vcpu_syscall_cb(id, OnSystemCall);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, OnReturn);
  return 0;
}
}

}  // namespace etmprof::qemu

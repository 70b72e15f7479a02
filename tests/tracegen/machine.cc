#include "tests/tracegen/machine.h"

#include <random>
#include <utility>

#include "io/error.h"
#include "tests/tracegen/formatter.h"

namespace tracegen {
namespace {

struct Process {
  GuestProcess guest;
  uint32_t pid;
  uint64_t library_floor;
  std::map<const GuestBinary*, uint64_t> biases;
};

struct Thread {
  Process* process;
  GuestThread next_block;
  uint32_t tid;
  bool is_first;
  Block block;  // The part of the current block that has not run yet.

  uint64_t Loaded(const GuestBinary* binary, uint64_t address) const {
    return process->biases.at(binary) + address;
  }
};

struct Cpu {
  uint32_t number;
  TraceUnitModel unit;
  Thread* thread = nullptr;
  bool has_traced = false;
  bool loses_chunk = false;
  uint64_t until_interrupt = 0;
  uint64_t until_overflow = 0;
  uint64_t until_strobe = 0;

  bool is_decodable() const { return unit.is_decodable() && !loses_chunk; }
};

class Machine {
 public:
  Machine(const MachineOptions& options, std::vector<GuestProcess> guests, std::ostream& out,
          StackTruth* stacks, CallTruth* calls)
      : options_(options),
        stacks_(stacks),
        calls_(calls),
        random_(options.seed),
        file_(out, options.dialect, options.trace, options.cpus, clock_) {
    for (uint32_t number = 0; number < options.cpus; ++number) {
      cpus_.push_back({.number = number,
                       .unit = TraceUnitModel(options.trace, clock_),
                       .until_overflow = About(options.overflow_every),
                       .until_strobe = About(options.strobe_every)});
    }
    for (GuestProcess& guest : guests) {
      const uint32_t pid = next_id_++;
      Process& process =
          processes_.emplace_back(Process{std::move(guest), pid, RandomBase(0xffff80000000)});
      if (!options.attach_after) file_.Exec(pid, process.guest.name);
      Start(process, std::move(process.guest.next_block), pid, pid);
    }
    is_recording_ = true;
    ChooseChunkSize();
  }

  Truth Run() {
    // CPUs take turns of a few dozen trace bytes, which stands in for the funnel's arbitration.
    for (bool busy = true; busy;) {
      busy = false;
      for (Cpu& cpu : cpus_) {
        if (!cpu.thread) Schedule(cpu);
        const size_t goal = cpu.unit.bytes().size() + About(32);
        while (cpu.thread && cpu.unit.bytes().size() < goal) Step(cpu);
        Drain(cpu);
        if ((options_.raw ? cpu.unit.bytes().size() : formatter_.size()) >= chunk_size_)
          EndChunk(cpu);
        busy = busy || cpu.thread || !waiting_.empty();
      }
    }
    for (Cpu& cpu : cpus_) EndChunk(cpu);
    for (const Process& process : processes_) file_.Exit(process.pid, process.pid);
    file_.Finish();
    return std::move(truth_);
  }

 private:
  uint64_t About(uint64_t n) { return n ? 1 + random_() % (2 * n) : 0; }
  uint64_t RandomBase(uint64_t floor) { return floor + (random_() % 0x4000 << 16); }
  void ChooseChunkSize() {
    chunk_size_ = options_.chunk_bytes / 4 + random_() % (options_.chunk_bytes / 4 * 3);
  }

  void Start(Process& process, GuestThread blocks, uint32_t tid, uint32_t parent) {
    const bool is_first = tid == process.pid, is_old = options_.attach_after && !is_recording_;
    Thread& thread = threads_.emplace_back(Thread{&process, std::move(blocks), tid, is_first});
    if (is_old) {
      file_.OldThread(process.pid, tid, process.guest.name);
    } else if (!is_first) {
      file_.NewThread(process.pid, tid, parent);
    }
    Fetch(thread);
    if (is_old) RunUntraced(thread, options_.attach_after);
    if (thread.block.binary) waiting_.push_back(&thread);
  }

  // Ends the current block, with what its system call does, and moves to the next.
  void Fetch(Thread& thread) {
    Process& process = *thread.process;
    if (thread.block.new_thread)
      Start(process, process.guest.later_thread(thread.block.new_thread), next_id_++, thread.tid);
    thread.block = thread.next_block();
    if (thread.block.binary) {
      Load(process, *thread.block.binary);
    } else if (!thread.is_first) {
      file_.Exit(process.pid, thread.tid);
    }
  }

  // Gives a new binary a load address like those that Linux picks.
  void Load(Process& process, const GuestBinary& binary) {
    if (process.biases.contains(&binary)) return;
    uint64_t& bias = process.biases[&binary];
    if (binary.recorded_path.find(".so") != std::string::npos || binary.recorded_path == kVdso) {
      bias = process.library_floor -= (binary.end() + 0x40000) & ~0xffffULL;
    } else if (binary.is_movable) {
      bias = RandomBase(0xaaaab0000000);
    }
    file_.Map(process.pid, binary, bias, options_.page_size);
  }

  void Schedule(Cpu& cpu) {
    if (waiting_.empty()) return;
    cpu.thread = waiting_.front();
    waiting_.pop_front();
    cpu.until_interrupt = About(options_.interrupt_every);
    const uint32_t pid = cpu.thread->process->pid;
    if (options_.threads) file_.NewThread(pid, cpu.thread->tid = next_id_++, pid);
    if (!std::exchange(cpu.has_traced, true)) file_.TraceStart(pid, cpu.number);
  }

  void Execute(Cpu& cpu, uint64_t end) {
    Block& block = cpu.thread->block;
    if (cpu.is_decodable()) {
      truth_.Ran(*block.binary, block.start, end);
      if (stacks_) stacks_->Ran(block, end);
    }
    // A cycle is a nanosecond. An instruction takes one, and now and then a block stalls.
    const uint64_t instructions = (end - block.start) / 4;
    const bool stalls = options_.trace.cycle_threshold && random_() % 16 == 0;
    const uint64_t cycles = instructions + (stalls ? About(20) : 0);
    cpu.unit.Spend(cycles);
    if (calls_) calls_->Ran(cpu.thread->tid, instructions, cycles);
    clock_ += cycles;
    block.start = end;
  }

  void RunKernel(Cpu& cpu) {
    constexpr uint64_t kNanoseconds = 50'000;
    if (!options_.trace.cycle_threshold) return;
    clock_ += kNanoseconds;
    if (calls_) calls_->Slept(cpu.thread->tid, kNanoseconds);
  }

  // Stops before a random instruction of the current block.
  void Interrupt(Cpu& cpu) {
    if (!cpu.unit.is_on()) return;
    cpu.unit.PayContext();
    const Block& block = cpu.thread->block;
    if (block.start != block.end)
      Execute(cpu, block.start + random_() % ((block.end - block.start) / 4) * 4);
    cpu.unit.Exception(
        block.kind == Kind::kFault ? PacketWriter::kDataFault : PacketWriter::kInterrupt,
        cpu.thread->Loaded(block.binary, block.start));
    RunKernel(cpu);
  }

  bool IsFilteredOut(const Block& block) const {
    return block.binary && !options_.only_traced.empty() &&
           block.binary->recorded_path != options_.only_traced;
  }

  void Step(Cpu& cpu) {
    Thread& thread = *cpu.thread;
    const Block& block = thread.block;
    if (IsFilteredOut(block)) {
      Fetch(thread);
    } else if (block.binary && block.kind == Kind::kSignal) {
      // Linux starts a handler on its way back from an exception, which may have come already.
      Interrupt(cpu);
      Fetch(thread);
    } else if (block.binary) {
      if (!cpu.unit.is_on()) cpu.unit.TraceOn(thread.Loaded(block.binary, block.start), thread.tid);
      if (block.kind == Kind::kFault) {
        Interrupt(cpu);
        Fetch(thread);
      } else if (cpu.until_interrupt-- == 0) {
        Interrupt(cpu);
        waiting_.push_back(std::exchange(cpu.thread, nullptr));
        return;
      } else {
        RunBlock(cpu);
      }
    }
    if (!block.binary) cpu.thread = nullptr;
  }

  void RunBlock(Cpu& cpu) {
    Thread& thread = *cpu.thread;
    const Block block = thread.block;
    if (block.kind == Kind::kSvc || block.kind == Kind::kPlain) cpu.unit.PayContext();
    Execute(cpu, block.end);
    Fetch(thread);
    const Block& next = thread.block;
    const auto goes_to = [&](uint64_t address) {
      return next.binary == block.binary && next.start == address;
    };
    const bool taken = IsBranch(block.kind) && (block.kind != Kind::kCond || !goes_to(block.end));
    // A system call may end the thread, end a signal handler, or start again.
    if (block.kind != Kind::kSvc &&
        (!next.binary || (!IsIndirect(block.kind) && !goes_to(taken ? block.target : block.end)))) {
      throw etmprof::Error("impossible flow in {} after {:#x}", block.binary->recorded_path,
                           block.end - 4);
    }

    if (taken && cpu.is_decodable())
      truth_.Branched({block.binary, block.end - 4}, {next.binary, next.start});
    if (calls_ && taken) calls_->Branched(thread.tid, block, next, clock_);
    const uint64_t after = thread.Loaded(block.binary, block.end);
    if (block.kind == Kind::kSvc) {
      cpu.unit.Exception(PacketWriter::kSystemCall, after);
      RunKernel(cpu);
    } else if (block.kind != Kind::kPlain) {
      cpu.unit.Waypoint(block.kind, taken || block.kind == Kind::kIsb,
                        thread.Loaded(next.binary, next.start), after);
    }

    if (IsFilteredOut(next) && cpu.unit.is_on()) {
      cpu.unit.TraceOff();
    } else if (IsDue(cpu.until_overflow, options_.overflow_every, block)) {
      cpu.unit.Overflow();
      RunUntraced(thread, About(200));
    } else if (IsDue(cpu.until_strobe, options_.strobe_every, block)) {
      cpu.unit.TraceOff();
      RunUntraced(thread, About(200));
    }
  }

  // A gap starts only after a conditional branch, so that what came before it is known in full.
  bool IsDue(uint64_t& countdown, uint64_t every, const Block& block) {
    if (countdown > 1) --countdown;
    if (countdown != 1 || block.kind != Kind::kCond) return false;
    countdown = About(every);
    return true;
  }

  void RunUntraced(Thread& thread, uint64_t blocks) {
    for (; blocks > 0 && thread.block.binary; --blocks) Fetch(thread);
  }

  void Drain(Cpu& cpu) {
    if (!options_.raw) formatter_.Add(TraceIdOf(cpu.number), std::exchange(cpu.unit.bytes(), {}));
  }

  // Stops every CPU that feeds `owner`'s buffer, and saves the buffer.
  void EndChunk(Cpu& owner) {
    const bool is_lost = owner.loses_chunk;
    const bool loses_next = options_.lose_every && ++chunks_ % options_.lose_every == 0;
    for (Cpu& cpu : cpus_) {
      if (options_.raw && &cpu != &owner) continue;
      Interrupt(cpu);
      Drain(cpu);
      cpu.unit.BeginChunk(options_.wrapped);
      cpu.loses_chunk = loses_next;
    }
    std::string trace =
        options_.raw ? std::exchange(owner.unit.bytes(), {}) : formatter_.TakeFrames();
    if (trace.empty()) return;
    if (!options_.raw && std::exchange(has_wrapped_, options_.wrapped)) {
      trace.replace(0, Formatter::kBarrier.size(), Formatter::kBarrier);
    }
    const uint32_t pid = (owner.thread ? *owner.thread->process : processes_[0]).pid;
    if (is_lost) {
      file_.LostChunk(trace.size(), options_.raw, pid, owner.number);
    } else {
      file_.Chunk(std::move(trace), options_.raw, pid, owner.number);
    }
    ChooseChunkSize();
  }

  const MachineOptions& options_;
  StackTruth* stacks_;
  CallTruth* calls_;
  std::mt19937_64 random_;
  uint64_t clock_ = 1000000000000;
  uint64_t chunk_size_ = 0;
  uint64_t chunks_ = 0;
  uint32_t next_id_ = 4000;
  bool is_recording_ = false;
  bool has_wrapped_ = false;
  PerfWriter file_;
  Truth truth_;
  Formatter formatter_;
  std::deque<Cpu> cpus_;
  std::deque<Process> processes_;
  std::deque<Thread> threads_;
  std::deque<Thread*> waiting_;
};

}  // namespace

Truth RunMachine(const MachineOptions& options, std::vector<GuestProcess> processes,
                 std::ostream& out, StackTruth* stacks, CallTruth* calls) {
  return Machine(options, std::move(processes), out, stacks, calls).Run();
}

}  // namespace tracegen

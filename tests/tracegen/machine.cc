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
  uint32_t tid;
  uint64_t library_floor;
  Block block;  // The part of the current block that has not run yet.
  std::map<const GuestBinary*, uint64_t> biases;

  uint64_t Loaded(const GuestBinary* binary, uint64_t address) const {
    return biases.at(binary) + address;
  }
};

struct Cpu {
  uint32_t number;
  TraceUnitModel unit;
  Process* process = nullptr;
  bool has_traced = false;
  uint64_t until_interrupt = 0;
  uint64_t until_overflow = 0;
  uint64_t until_strobe = 0;
};

class Machine {
 public:
  Machine(const MachineOptions& options, std::vector<GuestProcess> guests, std::ostream& out)
      : options_(options),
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
          processes_.emplace_back(Process{std::move(guest), pid, pid, RandomBase(0xffff80000000)});
      file_.Exec(pid, process.guest.name);
      Fetch(process);
      waiting_.push_back(&process);
    }
    ChooseChunkSize();
  }

  Truth Run() {
    // CPUs take turns of a few dozen trace bytes, which stands in for the funnel's arbitration.
    for (bool busy = true; busy;) {
      busy = false;
      for (Cpu& cpu : cpus_) {
        if (!cpu.process) Schedule(cpu);
        const size_t goal = cpu.unit.bytes().size() + About(32);
        while (cpu.process && cpu.unit.bytes().size() < goal) Step(cpu);
        Drain(cpu);
        if ((options_.raw ? cpu.unit.bytes().size() : formatter_.size()) >= chunk_size_)
          EndChunk(cpu);
        busy = busy || cpu.process || !waiting_.empty();
      }
    }
    for (Cpu& cpu : cpus_) EndChunk(cpu);
    for (const Process& process : processes_) file_.Exit(process.pid);
    file_.Finish();
    return std::move(truth_);
  }

 private:
  uint64_t About(uint64_t n) { return n ? 1 + random_() % (2 * n) : 0; }
  uint64_t RandomBase(uint64_t floor) { return floor + (random_() % 0x4000 << 16); }
  void ChooseChunkSize() {
    chunk_size_ = options_.chunk_bytes / 4 + random_() % (options_.chunk_bytes / 4 * 3);
  }

  // Moves to the next block, first giving a new binary a load address like those that Linux picks.
  void Fetch(Process& process) {
    process.block = process.guest.next_block();
    const GuestBinary* binary = process.block.binary;
    if (!binary || process.biases.contains(binary)) return;
    uint64_t& bias = process.biases[binary];
    if (binary->recorded_path.find(".so") != std::string::npos) {
      bias = process.library_floor -= (binary->end() + 0x40000) & ~0xffffULL;
    } else if (binary->is_movable) {
      bias = RandomBase(0xaaaab0000000);
    }
    file_.Map(process.pid, *binary, bias, options_.page_size);
  }

  void Schedule(Cpu& cpu) {
    if (waiting_.empty()) return;
    cpu.process = waiting_.front();
    waiting_.pop_front();
    cpu.until_interrupt = About(options_.interrupt_every);
    if (options_.threads) file_.NewThread(cpu.process->pid, cpu.process->tid = next_id_++);
    if (!std::exchange(cpu.has_traced, true)) file_.TraceStart(cpu.process->pid, cpu.number);
  }

  void Execute(Cpu& cpu, uint64_t end) {
    Block& block = cpu.process->block;
    if (cpu.unit.is_decodable()) truth_.Ran(*block.binary, block.start, end);
    clock_ += (end - block.start) / 4;
    block.start = end;
  }

  // Stops before a random instruction of the current block.
  void Interrupt(Cpu& cpu) {
    if (!cpu.unit.is_on()) return;
    cpu.unit.PayContext();
    const Block& block = cpu.process->block;
    Execute(cpu, block.start + random_() % ((block.end - block.start) / 4) * 4);
    cpu.unit.Exception(PacketWriter::kInterrupt, cpu.process->Loaded(block.binary, block.start));
  }

  bool IsFilteredOut(const Block& block) const {
    return block.binary && !options_.only_traced.empty() &&
           block.binary->recorded_path != options_.only_traced;
  }

  void Step(Cpu& cpu) {
    Process& process = *cpu.process;
    if (IsFilteredOut(process.block)) {
      Fetch(process);
    } else if (process.block.binary) {
      if (!cpu.unit.is_on())
        cpu.unit.TraceOn(process.Loaded(process.block.binary, process.block.start), process.tid);
      if (cpu.until_interrupt-- == 0) {
        Interrupt(cpu);
        waiting_.push_back(std::exchange(cpu.process, nullptr));
        return;
      }
      RunBlock(cpu);
    }
    if (!process.block.binary) cpu.process = nullptr;
  }

  void RunBlock(Cpu& cpu) {
    Process& process = *cpu.process;
    const Block block = process.block;
    if (block.kind == Kind::kSvc || block.kind == Kind::kPlain) cpu.unit.PayContext();
    Execute(cpu, block.end);
    Fetch(process);
    const Block& next = process.block;
    const auto goes_to = [&](uint64_t address) {
      return next.binary == block.binary && next.start == address;
    };
    const bool taken = IsBranch(block.kind) && (block.kind != Kind::kCond || !goes_to(block.end));
    if (next.binary ? !IsIndirect(block.kind) && !goes_to(taken ? block.target : block.end)
                    : block.kind != Kind::kSvc) {
      throw etmprof::Error("impossible flow in {}: signals are not supported",
                           block.binary->recorded_path);
    }

    if (taken && cpu.unit.is_decodable())
      truth_.Branched({block.binary, block.end - 4}, {next.binary, next.start});
    const uint64_t after = process.Loaded(block.binary, block.end);
    if (block.kind == Kind::kSvc) {
      cpu.unit.Exception(PacketWriter::kSystemCall, after);
    } else if (block.kind != Kind::kPlain) {
      cpu.unit.Waypoint(block.kind, taken || block.kind == Kind::kIsb,
                        process.Loaded(next.binary, next.start), after);
    }

    if (IsFilteredOut(next) && cpu.unit.is_on()) {
      cpu.unit.TraceOff();
    } else if (IsDue(cpu.until_overflow, options_.overflow_every, block)) {
      cpu.unit.Overflow();
      RunUntraced(process);
    } else if (IsDue(cpu.until_strobe, options_.strobe_every, block)) {
      cpu.unit.TraceOff();
      RunUntraced(process);
    }
  }

  // A gap starts only after a conditional branch, so that what came before it is known in full.
  bool IsDue(uint64_t& countdown, uint64_t every, const Block& block) {
    if (countdown > 1) --countdown;
    if (countdown != 1 || block.kind != Kind::kCond) return false;
    countdown = About(every);
    return true;
  }

  void RunUntraced(Process& process) {
    for (uint64_t blocks = About(200); blocks > 0 && process.block.binary; --blocks) Fetch(process);
  }

  void Drain(Cpu& cpu) {
    if (!options_.raw) formatter_.Add(TraceIdOf(cpu.number), std::exchange(cpu.unit.bytes(), {}));
  }

  // Stops every CPU that feeds `owner`'s buffer, and saves the buffer.
  void EndChunk(Cpu& owner) {
    for (Cpu& cpu : cpus_) {
      if (options_.raw && &cpu != &owner) continue;
      Interrupt(cpu);
      Drain(cpu);
      cpu.unit.BeginChunk(options_.wrapped);
    }
    std::string trace =
        options_.raw ? std::exchange(owner.unit.bytes(), {}) : formatter_.TakeFrames();
    if (trace.empty()) return;
    if (!options_.raw && std::exchange(has_wrapped_, options_.wrapped)) {
      trace.replace(0, Formatter::kBarrier.size(), Formatter::kBarrier);
    }
    file_.Chunk(std::move(trace), options_.raw,
                (owner.process ? *owner.process : processes_[0]).pid, owner.number);
    ChooseChunkSize();
  }

  const MachineOptions& options_;
  std::mt19937_64 random_;
  uint64_t clock_ = 1000000000000;
  uint64_t chunk_size_ = 0;
  uint32_t next_id_ = 4000;
  bool has_wrapped_ = false;
  PerfWriter file_;
  Truth truth_;
  Formatter formatter_;
  std::deque<Cpu> cpus_;
  std::deque<Process> processes_;
  std::deque<Process*> waiting_;
};

}  // namespace

Truth RunMachine(const MachineOptions& options, std::vector<GuestProcess> processes,
                 std::ostream& out) {
  return Machine(options, std::move(processes), out).Run();
}

}  // namespace tracegen

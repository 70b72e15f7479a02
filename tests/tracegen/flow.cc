#include "tests/tracegen/flow.h"

#include <optional>
#include <utility>
#include <vector>

#include "io/byte_reader.h"
#include "io/input_file.h"

namespace tracegen {
namespace {

// One thread's blocks. It reads one ahead, since the words after a block may say more about it.
class Replay {
 public:
  Replay(const std::filesystem::path& path, uint32_t thread, GuestBinaries& binaries,
         Frames* frames, Loader* load)
      : load_(load),
        folder_(path.parent_path()),
        binaries_(&binaries),
        file_(etmprof::MapFile(path)),
        words_(file_.view, "the flow file"),
        own_thread_(thread) {
    if (frames) stack_.emplace(*frames);
    ahead_ = Read();
    if (frames && ahead_.binary && !has_registers_)
      throw etmprof::Error("{} was captured without --stacks", path.string());
  }

  Block operator()() {
    if (!ahead_.binary) return {};
    Block next = Read();
    if (stack_) next.caller = stack_->top();
    const Block block = std::exchange(ahead_, next);
    return block.start == block.end && !IsSignal(block.kind) ? (*this)() : block;
  }

 private:
  Block Read() {
    std::optional<Registers> registers;
    const auto arrive = [&](const Block& block) {
      if (stack_ && registers) stack_->Arrive(ahead_, *registers);
      has_registers_ = registers.has_value();
      return block;
    };
    while (true) {
      const bool is_own = thread_ == own_thread_;
      switch (const uint32_t word = words_.U32()) {
        case kFlowEnd: return {};
        case kFlowFile: DefineFile(); break;
        case kFlowBlock: DefineBlock(); break;
        case kFlowThread: thread_ = words_.U32(); break;
        case kFlowRegisters:
          if (const auto values = words_.Read<Registers>(); is_own) registers = values;
          break;
        case kFlowSpawn:
          if (const uint32_t number = words_.U32(); is_own) ahead_.new_thread = number;
          break;
        case kFlowSignal:
          if (const auto [file, offset, is_fault] = words_.Read<std::array<uint32_t, 3>>(); is_own)
            return arrive(Signal(*files_.at(file), offset, is_fault));
          break;
        default:
          if (is_own) return arrive(blocks_.at(word));
      }
    }
  }

  static uint64_t AddressOf(const GuestBinary& binary, uint32_t offset) {
    return binary.recorded_path == kVdso ? binary.SigreturnAddress() + offset
                                         : binary.AddressOf(offset);
  }

  Block Signal(const GuestBinary& binary, uint32_t offset, bool is_fault) {
    const uint64_t address = AddressOf(binary, offset);
    // The program may also send itself such a signal.
    is_fault =
        is_fault && ahead_.binary == &binary && ahead_.start <= address && address < ahead_.end;
    if (is_fault) {
      ahead_.end = address;
      ahead_.kind = Kind::kPlain;
    }
    return {&binary, address, address, 0, is_fault ? Kind::kFault : Kind::kSignal};
  }

  void DefineFile() {
    const std::string_view name = etmprof::AsText(words_.Take(words_.U32()));
    const std::filesystem::path path = name == kVdso ? name : folder_ / name;
    if (!binaries_->contains(path))
      binaries_->emplace(path, name == kVdso ? GuestBinary::Vdso() : load_(path));
    files_.push_back(&binaries_->at(path));
  }

  void DefineBlock() {
    const auto [file, offset, instructions] = words_.Read<std::array<uint32_t, 3>>();
    const GuestBinary& binary = *files_.at(file);
    const Block block = binary.BlockAt(AddressOf(binary, offset), instructions);
    if (block.end - block.start != 4 * instructions) {
      throw etmprof::Error("{} has changed since it was captured", binary.source.string());
    }
    blocks_.push_back(block);
  }

  Loader* load_;
  std::filesystem::path folder_;
  GuestBinaries* binaries_;
  etmprof::SharedBytes file_;
  etmprof::ByteReader words_;
  uint32_t own_thread_;
  uint32_t thread_ = 0;
  bool has_registers_ = false;
  std::vector<const GuestBinary*> files_;
  std::vector<Block> blocks_;
  std::optional<CallStack> stack_;
  Block ahead_;
};

}  // namespace

GuestProcess ReplayFlow(const std::filesystem::path& path, GuestBinaries& binaries, Frames* frames,
                        Loader* load) {
  const auto thread = [=, &binaries](uint32_t number) -> GuestThread {
    return Replay(path, number, binaries, frames, load);
  };
  return {path.stem(), thread(0), thread};
}

}  // namespace tracegen

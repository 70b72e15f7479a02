#include "tests/tracegen/flow.h"

#include <vector>

#include "io/byte_reader.h"
#include "io/input_file.h"
#include "tests/tracegen/flow_format.h"

namespace tracegen {
namespace {

class Replay {
 public:
  Replay(const std::filesystem::path& path, GuestBinaries& binaries, Loader* load)
      : load_(load),
        folder_(path.parent_path()),
        binaries_(&binaries),
        file_(etmprof::MapFile(path)),
        words_(file_.view, "the flow file") {}

  Block operator()() {
    while (true) {
      const uint32_t word = words_.U32();
      if (word == kFlowEnd) return {};
      if (word == kFlowFile) {
        DefineFile();
      } else if (word == kFlowBlock) {
        DefineBlock();
      } else {
        return blocks_.at(word);
      }
    }
  }

 private:
  void DefineFile() {
    const std::filesystem::path path = folder_ / etmprof::AsText(words_.Take(words_.U32()));
    if (!binaries_->contains(path)) binaries_->emplace(path, load_(path));
    files_.push_back(&binaries_->at(path));
  }

  void DefineBlock() {
    const auto [file, offset, instructions] = words_.Read<std::array<uint32_t, 3>>();
    const GuestBinary& binary = *files_.at(file);
    const Block block = binary.BlockAt(binary.AddressOf(offset), instructions);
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
  std::vector<const GuestBinary*> files_;
  std::vector<Block> blocks_;
};

}  // namespace

GuestProcess ReplayFlow(const std::filesystem::path& path, GuestBinaries& binaries, Loader* load) {
  return {path.stem(), Replay(path, binaries, load)};
}

}  // namespace tracegen

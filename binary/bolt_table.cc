// bolt/docs/BAT.md in LLVM's repository has the layout. Nearly every number is a LEB128 difference
// from the one before.
#include "binary/bolt_table.h"

#include <fmt/format.h>
#include <llvm/Support/DataExtractor.h>
#include <re2/re2.h>

#include "io/error.h"

namespace etmprof {
namespace {

constexpr std::string_view kSection = ".note.bolt_bat";
constexpr size_t kNoteHeaderSize = 20, kHashSize = 8;

class TableReader {
 public:
  explicit TableReader(const ElfFile& file)
      : file_(file), data_(AsText(file.FindSection(kSection).value().bytes), true, 8) {}

  std::vector<BoltFragment> Read() {
    for (uint64_t count = Number(); count > 0 && is_sound(); --count) ReadFunction();
    const size_t functions = fragments_.size();
    for (uint64_t count = Number(), index = 0; count > 0 && is_sound(); --count) {
      const ElfAddress address = NextAddress();
      index += Number();
      is_damaged_ |= index >= functions;
      if (is_sound()) ReadEntries({address, fragments_[index].address}, Number());
    }
    constexpr size_t kMostPadding = 3;
    is_damaged_ |= data_.size() - cursor_.tell() > kMostPadding;
    if (llvm::errorToBool(cursor_.takeError()) || is_damaged_) {
      throw Error(
          "has an address translation table that cannot be read, in {}. Rewrite it with BOLT 19 or "
          "later",
          file_.path());
    }
    return std::move(fragments_);
  }

 private:
  bool is_sound() { return cursor_ && !is_damaged_; }
  uint64_t Number() { return data_.getULEB128(cursor_); }
  ElfAddress NextAddress() { return last_address_ = last_address_ + Number(); }

  void ReadFunction() {
    const ElfAddress address = NextAddress();
    data_.skip(cursor_, kHashSize);
    Number();  // Of its blocks.
    uint64_t further_entry_points = Number();
    ReadEntries({address, address}, 0);
    for (; further_entry_points > 0 && is_sound(); --further_entry_points) Number();
  }

  // The first few have not moved but by `skew`, and only their kinds are stored.
  void ReadEntries(BoltFragment fragment, uint64_t skew) {
    const uint64_t count = Number(), unmoved = Number();
    is_damaged_ |= unmoved > count;
    const llvm::StringRef kinds = data_.getBytes(cursor_, unmoved / 8 + (unmoved % 8 != 0));
    uint64_t marked_offset = 0;  // Twice the offset, plus 1 for a branch.
    for (uint64_t i = 0; i < count && is_sound(); ++i) {
      const ElfAddress address = NextAddress();
      marked_offset = i < unmoved
                          ? 2 * (address - fragment.address + skew) + (kinds[i / 8] >> i % 8 & 1)
                          : marked_offset + data_.getSLEB128(cursor_);
      fragment.entries.push_back({address, marked_offset / 2, marked_offset % 2 != 0});
      if (fragment.entries.back().is_branch) continue;
      data_.skip(cursor_, kHashSize);
      Number();  // The block's.
    }
    fragments_.push_back(std::move(fragment));
  }

  const ElfFile& file_;
  llvm::DataExtractor data_;
  llvm::DataExtractor::Cursor cursor_{kNoteHeaderSize};
  bool is_damaged_ = false;
  ElfAddress last_address_;
  std::vector<BoltFragment> fragments_;
};

}  // namespace

bool HasBoltTable(const ElfFile& file) { return file.FindSection(kSection).has_value(); }

std::vector<BoltFragment> ReadBoltTable(const ElfFile& file) { return TableReader(file).Read(); }

// BOLT flips the last bit.
std::string BuildIdBeforeBolt(const ElfFile& file) {
  const std::string& id = file.build_id();
  if (id.empty()) return "";
  return fmt::format("{}{:x}", id.substr(0, id.size() - 1),
                     std::stoi(id.substr(id.size() - 1), nullptr, 16) ^ 1);
}

bool HasCodeCopiedByBolt(const ElfFile& file) {
  const auto command_line = file.FindSection(".note.bolt_info");
  static const RE2 kFlag(R"((?i) --?(force-inline|tail-duplication[= ](agg|mod|cache)|)"
                         R"(inline-(all|small-functions)(=1|=true)?[ \x00]))",
                         RE2::Latin1);
  return command_line && RE2::PartialMatch(std::string(AsText(command_line->bytes)) + ' ', kFlag);
}

}  // namespace etmprof

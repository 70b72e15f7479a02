#include "tests/tracegen/guest.h"

#include <elf.h>

#include "io/byte_reader.h"
#include "io/input_file.h"
#include "tests/tracegen/flow_format.h"

namespace tracegen {
namespace {

using etmprof::AsText;
using etmprof::ByteReader;
using etmprof::Error;

constexpr std::string_view kSigreturn("\x68\x11\x80\xd2\x01\x00\x00\xd4", 8);  // mov x8, 139; svc 0

// The kind, and for a direct branch its distance in bytes.
std::pair<Kind, int64_t> Classify(uint32_t op) {
  const auto field = [op](int low, int bits) {
    return int64_t{static_cast<int32_t>(op << (32 - low - bits)) >> (32 - bits)} * 4;
  };
  if ((op & 0x7c000000) == 0x14000000) return {op >> 31 ? Kind::kCall : Kind::kJump, field(0, 26)};
  if ((op & 0xff000000) == 0x54000000) return {Kind::kCond, field(5, 19)};  // B.cond
  if ((op & 0x7e000000) == 0x34000000) return {Kind::kCond, field(5, 19)};  // CBZ, CBNZ
  if ((op & 0x7e000000) == 0x36000000) return {Kind::kCond, field(5, 14)};  // TBZ, TBNZ
  if ((op & 0xfeff0000) == 0xd61f0000) return {Kind::kIndirectJump, 0};
  if ((op & 0xfeff0000) == 0xd63f0000) return {Kind::kIndirectCall, 0};
  if ((op & 0xfeff0000) == 0xd65f0000) return {Kind::kReturn, 0};
  if ((op & 0xfffff0ff) == 0xd50330df) return {Kind::kIsb, 0};
  return {(op & 0xffe0001f) == 0xd4000001 ? Kind::kSvc : Kind::kPlain, 0};
}

std::string BuildIdIn(ByteReader notes) {
  while (!notes.empty()) {
    const auto note = notes.Read<Elf64_Nhdr>();
    const auto content = notes.Skip((note.n_namesz + 3) / 4, 4).Take((note.n_descsz + 3) / 4, 4);
    if (note.n_type == NT_GNU_BUILD_ID) return std::string(AsText(content).substr(0, 20));
  }
  return "";
}

}  // namespace

GuestBinary GuestBinary::Load(const std::filesystem::path& elf_file) {
  const std::string name = elf_file.string();
  const etmprof::SharedBytes file = etmprof::MapFile(elf_file);
  const auto from = [&](uint64_t offset) { return ByteReader(file.view, name).Skip(offset); };
  const auto header = from(0).Read<Elf64_Ehdr>();
  if (header.e_machine != EM_AARCH64) throw Error("{} is not an AArch64 ELF file", name);

  GuestBinary binary{.source = elf_file,
                     .recorded_path = "/target/" + elf_file.filename().string(),
                     .is_movable = header.e_type == ET_DYN};
  ByteReader segments = from(header.e_phoff);
  for (int i = 0; i < header.e_phnum; ++i) {
    const auto segment = segments.Read<Elf64_Phdr>();
    const etmprof::Bytes content = from(segment.p_offset).Take(segment.p_filesz);
    if (segment.p_type == PT_NOTE && segment.p_align == 4 && binary.build_id.empty()) {
      binary.build_id = BuildIdIn({content, name});
    } else if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
      binary.segments.push_back({segment.p_vaddr, segment.p_offset, segment.p_filesz / 4 * 4});
      binary.code += AsText(content).substr(0, binary.segments.back().size);
    }
  }
  return binary;
}

GuestBinary GuestBinary::Vdso(const std::filesystem::path& elf_file) {
  GuestBinary vdso{.segments = {{0, 0, kSigreturn.size()}}, .code = std::string(kSigreturn)};
  if (!elf_file.empty()) vdso = Load(elf_file);
  vdso.recorded_path = kVdso;
  return vdso;
}

uint64_t GuestBinary::SigreturnAddress() const {
  const size_t position = code.find(kSigreturn);
  if (position == std::string::npos) throw Error("{} has no rt_sigreturn", source.string());
  return AddressAt(position);
}

uint64_t GuestBinary::OffsetOf(uint64_t address) const {
  for (const Segment& segment : segments) {
    if (address - segment.address < segment.size) return address - segment.address + segment.offset;
  }
  throw Error("{} has no code at {:#x}", recorded_path, address);
}

uint64_t GuestBinary::AddressOf(uint64_t offset) const {
  for (const Segment& segment : segments) {
    if (offset - segment.offset < segment.size) return offset - segment.offset + segment.address;
  }
  throw Error("{} has no code at offset {:#x}", recorded_path, offset);
}

uint64_t GuestBinary::PositionOf(uint64_t address) const {
  uint64_t position = 0;
  for (const Segment& segment : segments) {
    if (address - segment.address < segment.size) return position + address - segment.address;
    position += segment.size;
  }
  throw Error("{} has no code at {:#x}", recorded_path, address);
}

uint64_t GuestBinary::AddressAt(uint64_t position) const {
  auto segment = segments.begin();
  for (; position >= segment->size; ++segment) position -= segment->size;
  return segment->address + position;
}

Block GuestBinary::BlockAt(uint64_t start, uint64_t most) const {
  ByteReader words(etmprof::AsBytes(code), recorded_path);
  words.Skip(PositionOf(start));
  Block block{.binary = this, .start = start, .end = start};
  for (; most > 0 && block.kind == Kind::kPlain; --most, block.end += 4) {
    const auto [kind, distance] = Classify(words.U32());
    block.kind = kind;
    block.target = block.end + distance;
  }
  return block;
}

}  // namespace tracegen

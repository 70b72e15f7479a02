#include "binary/elf_file.h"

#include <llvm/Object/BuildID.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/ARMAttributeParser.h>
#include <llvm/Support/ARMBuildAttributes.h>
#include <llvm/Support/CRC.h>

#include <algorithm>
#include <bit>

#include "binary/kernel/kernel_module.h"
#include "io/build_id.h"
#include "io/byte_reader.h"

namespace etmprof {
namespace {

namespace elf = llvm::ELF;

// DWARF 5's form of the link. The supplement has it too, and is known by the checksum in it.
std::optional<ElfFile::Supplement> ReadDebugSup(const ElfFile& file, bool of_supplement) {
  const auto section = file.FindSection(".debug_sup");
  if (!section) return std::nullopt;
  try {
    ByteReader reader(section->bytes, "a link");
    if ((reader.Skip(sizeof(uint16_t)).U8() != 0) != of_supplement) return std::nullopt;
    return ElfFile::Supplement{std::string(reader.CString()),
                               BuildIdText(reader.Take(reader.U8()))};
  } catch (const CutShort&) {
    return ElfFile::Supplement();
  }
}

// To make room, patchelf puts writable pages in front of a program's first segment, which may also
// give up its start to them. Linkers begin at a round address, so that shows how many are new.
uint64_t BytesPutInFront(const auto& headers) {
  std::optional<uint64_t> front;
  for (const auto& header : headers) {
    if (header.p_type != elf::PT_LOAD) continue;
    const uint64_t address = header.p_vaddr;
    if (!front) front = address;
    if (address - header.p_offset != *front) return 0;
    if (header.p_flags == (elf::PF_R | elf::PF_W)) continue;
    return address > *front ? (address & -std::bit_floor(*front ^ address)) - *front : 0;
  }
  return 0;
}

}  // namespace

std::shared_ptr<const ElfFile> ElfFile::Open(std::string path, SharedBytes bytes) {
  if (!AsText(bytes.view).starts_with(elf::ElfMagic)) return nullptr;
  // A member of a zip file may lie anywhere in it, and LLVM reads its tables in place.
  if (reinterpret_cast<uintptr_t>(bytes.view.data()) % 4 != 0)
    bytes = SharedBytes::Own(std::string(AsText(bytes.view)));
  auto object = llvm::expectedToOptional(
      llvm::object::ObjectFile::createELFObjectFile({AsText(bytes.view), ""}));
  if (!object) return nullptr;

  auto file = std::make_shared<ElfFile>();
  file->path_ = std::move(path);
  file->bytes_ = std::move(bytes);
  file->object_ = std::move(*object);
  const llvm::object::BuildIDRef id = llvm::object::getBuildID(file->object_.get());
  file->build_id_ = BuildIdText({id.data(), id.size()});
  if (const auto* wide = llvm::dyn_cast<llvm::object::ELF64LEObjectFile>(file->object_.get())) {
    file->ReadSegments(wide->getELFFile());
  } else if (const auto* narrow =
                 llvm::dyn_cast<llvm::object::ELF32LEObjectFile>(file->object_.get())) {
    file->ReadSegments(narrow->getELFFile());
  }
  file->ReadSections();
  return file;
}

template <class ElfObject>
void ElfFile::ReadSegments(const ElfObject& elf) {
  const auto machine = elf.getHeader().e_machine;
  if (machine == elf::EM_AARCH64) machine_ = Machine::kAarch64;
  if (machine == elf::EM_ARM) machine_ = Machine::kArm;
  is_position_independent_ = elf.getHeader().e_type == elf::ET_DYN;

  const auto headers = llvm::expectedToOptional(elf.program_headers());
  if (!headers) return;
  is_fixed_dynamic_program_ =
      elf.getHeader().e_type == elf::ET_EXEC &&
      std::ranges::any_of(*headers, [](const auto& h) { return h.p_type == elf::PT_DYNAMIC; });
  const uint64_t added = is_fixed_dynamic_program_ ? BytesPutInFront(*headers) : 0;
  for (const auto& header : *headers) {
    constexpr uint64_t kPageSize = 4096;
    if (header.p_type == elf::PT_LOAD && !first_page_)
      first_page_ = {header.p_vaddr / kPageSize * kPageSize};
    const auto content = llvm::expectedToOptional(elf.getSegmentContents(header));
    if (!content || content->empty()) continue;
    if (header.p_type == elf::PT_LOAD && (header.p_flags & elf::PF_X)) {
      segments_.push_back(
          {{header.p_offset - added}, {header.p_vaddr}, header.p_filesz, header.p_offset});
    }
  }
}

std::shared_ptr<const ElfFile> ElfFile::Linked(std::shared_ptr<const ElfFile> file) {
  return file && file->is_module_ ? Open(file->path_, LinkModule(file->bytes_.view))
                                  : std::move(file);
}

void ElfFile::ReadSections() {
  const bool is_relocatable = object_->isRelocatableObject() && machine_ == Machine::kAarch64;
  is_module_ = is_relocatable && path_.ends_with(".ko");
  bool lacks_text = false;
  for (const llvm::object::ELFSectionRef section : object_->sections()) {
    const llvm::StringRef name = llvm::expectedToOptional(section.getName()).value_or("");
    const bool has_bytes = section.getType() != elf::SHT_NOBITS && section.getSize() > 0;
    // A debug-only file keeps the headers of its code, and in some layouts a stub of the segment.
    if (section.getType() == elf::SHT_NOBITS && name == ".text") lacks_text = true;
    if (is_relocatable && name == ".modinfo") is_module_ = true;
    if (is_relocatable && has_bytes && section.isText() && section.getAddress() &&
        llvm::expectedToOptional(section.getContents())) {
      segments_.push_back(
          {{section.getAddress()}, {section.getAddress()}, section.getSize(), section.getOffset()});
    }
    if (section.getType() == elf::SHT_SYMTAB) has_symbols_ = true;
    if (has_bytes && (name == ".debug_info" || name == ".zdebug_info")) has_debug_info_ = true;
  }
  has_code_ = !segments_.empty() && !lacks_text;
  if (!build_id_.empty() || has_code_) return;
  if (const auto own = ReadDebugSup(*this, true)) build_id_ = own->build_id;
}

bool ElfFile::IsMProfile() const {
  namespace attributes = llvm::ARMBuildAttrs;
  const auto section = machine_ == Machine::kArm ? FindSection(".ARM.attributes") : std::nullopt;
  llvm::ARMAttributeParser parser;
  return section &&
         !llvm::errorToBool(parser.parse({section->bytes.data(), section->bytes.size()},
                                         llvm::endianness::little)) &&
         parser.getAttributeValue(attributes::CPU_arch_profile) ==
             attributes::MicroControllerProfile;
}

std::optional<ElfFile::NamedSection> ElfFile::FindSection(std::string_view name) const {
  for (const llvm::object::SectionRef& section : object_->sections()) {
    if (llvm::expectedToOptional(section.getName()) != llvm::StringRef(name)) continue;
    return NamedSection{{section.getAddress()},
                        AsBytes(llvm::expectedToOptional(section.getContents()).value_or(""))};
  }
  return std::nullopt;
}

std::optional<ElfFile::Link> ElfFile::DebugLink() const {
  const auto link = FindSection(".gnu_debuglink");
  if (!link || link->bytes.size() <= sizeof(uint32_t)) return std::nullopt;
  return Link{std::string(ByteReader(link->bytes, "a link").CString()),
              LoadUnaligned<uint32_t>(link->bytes.last<4>().data())};
}

std::optional<ElfFile::Supplement> ElfFile::SupplementLink() const {
  const auto link = FindSection(".gnu_debugaltlink");
  if (!link) return ReadDebugSup(*this, false);
  ByteReader reader(link->bytes, "a link");
  return Supplement{std::string(reader.CString()), BuildIdText(reader.rest())};
}

uint32_t ElfFile::Checksum() const { return llvm::crc32({bytes_.view.data(), bytes_.view.size()}); }

std::optional<ElfAddress> ElfFile::AddressOf(FileOffset offset) const {
  for (const Segment& segment : segments_) {
    if (offset - segment.offset < segment.size) return segment.address + (offset - segment.offset);
  }
  return std::nullopt;
}

std::optional<FileOffset> ElfFile::OffsetOf(ElfAddress address) const {
  for (const Segment& segment : segments_) {
    if (address - segment.address < segment.size) {
      return segment.offset + (address - segment.address);
    }
  }
  return std::nullopt;
}

SharedBytes ElfFile::BytesOf(const Segment& segment) const {
  return bytes_.Share(bytes_.view.subspan(segment.position, segment.size));
}

uint64_t ElfFile::CodeSize() const {
  uint64_t in_sections = 0, in_segments = 0;
  for (const llvm::object::SectionRef& section : object_->sections())
    in_sections += section.isText() ? section.getSize() : 0;
  for (const Segment& segment : segments_) in_segments += segment.size;
  return in_sections ? in_sections : in_segments;
}

Code ElfFile::CodeByOffset() const {
  Code code;
  for (const Segment& segment : segments_)
    code.Add(segment.offset.value, BytesOf(segment), segment.address.value);
  return code;
}

Code ElfFile::CodeByAddress(ElfAddress base) const {
  Code code;
  for (const Segment& segment : segments_) code.Add(segment.address - base, BytesOf(segment));
  return code;
}

}  // namespace etmprof

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/code.h"
#include "io/address.h"

namespace llvm::object {
class ObjectFile;
}

namespace etmprof {

enum class Machine { kAarch64, kArm, kOther };

// One ELF file: a program, a library, or the debug info split off from one.
class ElfFile {
 public:
  struct Segment {
    FileOffset offset;
    ElfAddress address;
    uint64_t size;
    uint64_t position;  // In the file. The same as `offset`, but in a module or after patchelf.
  };

  // Reads headers only. Returns null unless `bytes` start a well-formed ELF file.
  static std::shared_ptr<const ElfFile> Open(std::string path, SharedBytes bytes);

  const std::string& path() const { return path_; }
  const std::string& build_id() const { return build_id_; }
  Machine machine() const { return machine_; }
  bool IsMProfile() const;  // For a microcontroller.
  bool is_module() const { return is_module_; }
  bool is_position_independent() const { return is_position_independent_; }
  // patchelf may have moved such a program's code in a copy of the file, but never in memory.
  // Offsets are those that the linker gave, so that all copies of one build agree.
  bool is_fixed_dynamic_program() const { return is_fixed_dynamic_program_; }
  bool has_code() const { return has_code_; }
  bool has_symbols() const { return has_symbols_; }
  bool has_debug_info() const { return has_debug_info_; }
  const SharedBytes& bytes() const { return bytes_; }
  const llvm::object::ObjectFile& object() const { return *object_; }

  struct NamedSection {
    ElfAddress address;
    Bytes bytes;
  };
  std::optional<NamedSection> FindSection(std::string_view name) const;

  // Names the file that this one's debug info was moved to.
  struct Link {
    std::string name;
    uint32_t checksum;
  };
  std::optional<Link> DebugLink() const;
  uint32_t Checksum() const;
  // Names the file that `dwz -m` moved the shared part of this one's debug info to.
  struct Supplement {
    std::string path;
    std::string build_id;
  };
  std::optional<Supplement> SupplementLink() const;
  bool IsRewrittenByBolt() const { return FindSection(".note.bolt_info").has_value(); }

  // Of its lowest segment, whatever that holds.
  ElfAddress first_page() const { return first_page_.value_or(ElfAddress()); }

  // These see the executable segments only. A debug-only file has other offsets, or none.
  const std::vector<Segment>& segments() const { return segments_; }
  std::optional<ElfAddress> AddressOf(FileOffset offset) const;
  std::optional<FileOffset> OffsetOf(ElfAddress address) const;
  // Of the sections that hold instructions, which a segment may share with data.
  uint64_t CodeSize() const;
  Code CodeByOffset() const;
  Code CodeByAddress(ElfAddress base = {}) const;  // Measured from `base`.
  SharedBytes BytesOf(const Segment& segment) const;

  // A kernel module has segments only once it is linked. Any other file is returned as it is.
  static std::shared_ptr<const ElfFile> Linked(std::shared_ptr<const ElfFile> file);

 private:
  template <class ElfObject>
  void ReadSegments(const ElfObject& elf);
  void ReadSections();

  std::string path_;
  SharedBytes bytes_;
  std::shared_ptr<const llvm::object::ObjectFile> object_;
  std::string build_id_;
  Machine machine_ = Machine::kOther;
  bool is_module_ = false;
  bool is_position_independent_ = false;
  bool is_fixed_dynamic_program_ = false;
  std::optional<ElfAddress> first_page_;
  bool has_code_ = false;
  bool has_symbols_ = false;
  bool has_debug_info_ = false;
  std::vector<Segment> segments_;
};

}  // namespace etmprof

#pragma once

#include <absl/container/flat_hash_map.h>

#include <filesystem>
#include <map>
#include <set>

#include "binary/elf_file.h"

namespace etmprof {

// Null unless the path is a readable ELF file. Trees of binaries hold all sorts of things.
std::shared_ptr<const ElfFile> TryOpenElf(const std::filesystem::path& path);

// A library that is stored in an APK as it is, so that it can be mapped from there.
struct PackedLibrary {
  std::string member;
  uint64_t offset;
  uint64_t size;
  std::string build_id;
};

// The ELF files under some folders and in some archives, by build id and by name. Building it reads
// each file's headers once.
class SymdirIndex {
 public:
  // One that was found. A file on disk is opened again when it is wanted, so that a large tree does
  // not stay mapped.
  struct File {
    std::filesystem::path path;  // ARCHIVE!/MEMBER for one in an archive.
    std::shared_ptr<const ElfFile> member;

    std::shared_ptr<const ElfFile> Open() const {
      return ElfFile::Linked(member ? member : TryOpenElf(path));
    }
  };

  // Each root is a folder, an ELF file, or a zip or tar archive.
  explicit SymdirIndex(const std::vector<std::filesystem::path>& roots);

  std::vector<File> WithBuildId(const std::string& build_id) const;
  // The files with the path's name, those whose folders match best first.
  std::vector<File> Named(const std::filesystem::path& recorded_path) const;
  // Of the APK that matches the path best.
  std::vector<PackedLibrary> LibrariesIn(const std::filesystem::path& recorded_apk) const;

 private:
  void AddFolder(const std::filesystem::path& folder, std::set<std::filesystem::path>& entered);
  bool AddFile(const std::filesystem::path& path);
  void AddArchive(const std::filesystem::path& path);
  void Add(const File& file, const std::string& build_id);

  absl::flat_hash_map<std::string, std::vector<File>> by_build_id_;
  absl::flat_hash_map<std::string, std::vector<File>> by_name_;
  std::map<std::filesystem::path, std::vector<PackedLibrary>> apks_;
};

}  // namespace etmprof

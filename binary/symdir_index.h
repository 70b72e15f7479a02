#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <filesystem>
#include <set>
#include <span>

#include "binary/apk.h"
#include "binary/elf_file.h"
#include "io/file_id.h"

namespace etmprof {

// Null unless the path is a readable ELF file. Trees of binaries hold all sorts of things.
std::shared_ptr<const ElfFile> TryOpenElf(const std::filesystem::path& path);

// The ELF files under some folders and in some archives, by build id and by name. Building it reads
// each file's headers once.
class SymdirIndex {
 public:
  // One that was found. A file on disk is opened again when it is wanted, so that a large tree does
  // not stay mapped.
  struct File {
    std::filesystem::path path;  // ARCHIVE!/MEMBER for one in an archive.
    std::shared_ptr<const ElfFile> member;
    const Apk* apk = nullptr;  // That it is in.

    std::shared_ptr<const ElfFile> Open() const {
      return ElfFile::Linked(member ? member : TryOpenElf(path));
    }
  };
  using Files = std::span<const File* const>;

  // Each root is a folder, an ELF file, or a zip or tar archive.
  explicit SymdirIndex(const std::vector<std::filesystem::path>& roots);

  const std::deque<File>& files() const { return files_; }
  Files WithBuildId(const std::string& build_id) const { return Lookup(by_build_id_, build_id); }
  Files Named(const std::string& file_name) const { return Lookup(by_name_, file_name); }
  // Compressed ones are known only so: it would take long to unpack them all for their build ids.
  Files ModulesNamed(const std::string& module) const { return Lookup(by_module_, module); }
  // Of the files with code that have the path's name, those whose folders match it best.
  Files MostLike(const std::filesystem::path& recorded_path) const;
  std::span<const Apk* const> ApksNamed(const std::string& file_name) const {
    return Lookup(apks_by_name_, file_name);
  }

  // Whether it is one of the binaries or archives.
  bool Holds(FileId file) const { return sources_.contains(file); }

 private:
  template <class T>
  using Index = absl::flat_hash_map<std::string, std::vector<const T*>>;

  template <class T>
  static std::span<const T* const> Lookup(const Index<T>& index, const std::string& key) {
    const auto found = index.find(key);
    return found == index.end() ? std::span<const T* const>() : found->second;
  }

  void AddFolder(const std::filesystem::path& folder, std::set<std::filesystem::path>& entered);
  bool AddFile(const std::filesystem::path& path);
  void AddArchive(const std::filesystem::path& path);
  // `elf` is null for a compressed module.
  void Add(File file, const ElfFile* elf);
  void NoteSource(const std::filesystem::path& path);

  std::deque<File> files_;
  std::deque<Apk> apks_;
  Index<File> by_build_id_, by_name_, by_module_;
  Index<Apk> apks_by_name_;
  // The files with code, and their paths with the components reversed, in the order of those.
  std::vector<const File*> by_tail_;
  std::vector<std::string> tails_;
  std::set<FileId> sources_;
};

}  // namespace etmprof

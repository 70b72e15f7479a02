#pragma once

#include <set>

#include "recording/perf/perf_file.h"
#include "recording/recording.h"

namespace etmprof {

// What `perf record --kcore` saves beside a recording.
struct KernelCopy {
  std::shared_ptr<const ElfFile> kcore;  // The running text, patches and all. May be null.
  SharedBytes kallsyms;
  std::vector<std::filesystem::path> files;

  // The recording in a folder that `perf record --kcore` made. None for any other folder.
  static std::optional<std::filesystem::path> RecordingIn(const std::filesystem::path& folder);
  // Empty unless the file has a kcore_dir beside it.
  static KernelCopy Beside(const std::filesystem::path& recording);
};

// Maps the kernel and its modules, by addresses that are the same on every boot.
class KernelMappings {
 public:
  KernelMappings(const PerfFile& file, KernelCopy copy, Recording& recording);

  // Lines of /proc/kallsyms. Must come before the mappings that they place.
  void AddSymbols(std::string_view kallsyms);

  static bool IsImage(std::string_view recorded_name) {
    return recorded_name.starts_with(kKernelPath);
  }

  // `label` has the recorded name, and `offset` is the mapping's.
  void Map(SectionLabel label, RuntimeAddress first, RuntimeAddress last, uint64_t offset,
           Time time);

  // Code that the kernel made: BPF programs, and trampolines for ftrace and kprobes.
  void MapGenerated(RuntimeAddress first, RuntimeAddress last, Time time);

  // Those and modules wait for this, since where one ends depends on the others.
  void MapModules();

 private:
  struct Module {
    SectionLabel label;
    RuntimeAddress last;
    Time time;
  };
  struct ModuleSymbol {
    RuntimeAddress address;
    std::string name;
    std::string module;

    auto operator<=>(const ModuleSymbol&) const = default;
  };

  Region RegionOf(const SectionLabel& label, RuntimeAddress first, RuntimeAddress last,
                  uint64_t bias);
  void DropSharedBuildIds();
  void ReadTextOffsets(const PerfFile& file);
  Anchors AnchorsOf(const std::string& module, RuntimeAddress first, RuntimeAddress last) const;
  CodeSource CopiedCode(RuntimeAddress first, RuntimeAddress last, uint64_t bias) const;

  const KernelCopy copy_;
  Recording& recording_;
  std::multimap<RuntimeAddress, Module> waiting_modules_;
  std::vector<std::pair<Time, Region>> waiting_regions_;
  std::map<std::string, std::set<std::string>> modules_by_id_;
  std::set<ModuleSymbol> module_symbols_;
  std::string kernel_id_;
  size_t anchor_bytes_ = 0;
  std::map<std::string, uint64_t, std::less<>> text_offsets_;  // By module, from its base.
};

}  // namespace etmprof

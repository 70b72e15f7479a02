#include "recording/perf/kernel_mappings.h"

#include <llvm/ADT/StringExtras.h>

#include "binary/kernel/module_name.h"
#include "branchlist/simpleperf_file.h"

namespace etmprof {

namespace fs = std::filesystem;

namespace {

constexpr const char* kCopyFolder = "kcore_dir";

// A module's name may start so too, as bpfilter's and bpf_preload's do.
bool IsCompiledBpf(const SectionLabel& label) {
  return label.build_id.empty() && (label.path == "[bpf]" || (label.path.starts_with("bpf_") &&
                                                              !label.path.ends_with(".ko")));
}

}  // namespace

std::optional<fs::path> KernelCopy::RecordingIn(const fs::path& folder) {
  std::error_code error;
  fs::path recording = folder / "data";
  if (fs::is_directory(folder / kCopyFolder, error) && fs::is_regular_file(recording, error))
    return recording;
  return std::nullopt;
}

KernelCopy KernelCopy::Beside(const fs::path& recording) {
  if (RecordingIn(recording.parent_path()) != recording) return {};
  const fs::path folder = recording.parent_path() / kCopyFolder;
  std::error_code error;
  const bool has_symbols = fs::is_regular_file(folder / "kallsyms", error);
  return {TryOpenElf(folder / "kcore"),
          has_symbols ? MapFile(folder / "kallsyms") : SharedBytes(),
          {folder / "kcore", folder / "kallsyms"}};
}

KernelMappings::KernelMappings(const PerfFile& file, KernelCopy copy, Recording& recording)
    : copy_(std::move(copy)), recording_(recording) {
  std::ranges::for_each(copy_.files, recording.on_read);
  // Under kptr_restrict, perf writes no mapping of the kernel, and simpleperf one at address 0.
  constexpr RuntimeAddress kKernelHalf{uint64_t{1} << 63};
  recording.spaces.MapKernel({kKernelHalf, {UINT64_MAX}, {.loss = Loss::kHiddenKernel}});
  AddSymbols(AsText(copy_.kallsyms.view));
  try {
    ReadTextOffsets(file);
  } catch (const CutShort&) {
    text_offsets_.clear();  // Modules that need one are then reported as not placed.
  }
}

// simpleperf finds each module's .text from one of its symbols, and notes that in a table of files.
void KernelMappings::ReadTextOffsets(const PerfFile& file) {
  constexpr uint32_t kModule = 1;
  const auto note = [this](const SimpleperfFile& entry) {
    // Both are 0 where it could not tell.
    if (entry.type != kModule || (!entry.address && !entry.memory_offset)) return;
    text_offsets_[entry.path] = entry.memory_offset - entry.address;
  };
  const SharedBytes old_table = file.Feature(PerfFeature::kFiles),
                    table = file.Feature(PerfFeature::kFiles2);
  for (ByteReader entries(old_table.view, "the table of files"); !entries.empty();) {
    ByteReader entry(entries.Take(entries.U32()), "the table of files");
    SimpleperfFile parsed{std::string(entry.CString()), entry.U32(), entry.U64()};
    if (parsed.type != kModule) continue;
    for (uint32_t symbols = entry.U32(); symbols > 0; --symbols) entry.Skip(12).CString();
    parsed.memory_offset = entry.empty() ? 0 : entry.U64();
    note(parsed);
  }
  for (ByteReader entries(table.view, "the table of files"); !entries.empty();) {
    note(ParseSimpleperfFile(entries.Take(entries.U32())));
  }
}

// A module's symbol is "ADDRESS TYPE NAME\t[MODULE]".
void KernelMappings::AddSymbols(std::string_view kallsyms) {
  for (const llvm::StringRef line : llvm::split(kallsyms, '\n')) {
    const auto [digits, rest] = line.split(' ');
    const auto [type, names] = rest.split(' ');
    const auto [name, module] = names.split('\t');
    uint64_t address = 0;
    if (module.empty() || !type.equals_insensitive("t") || name.starts_with('$') ||
        digits.getAsInteger(16, address))
      continue;
    module_symbols_.insert({{address}, name.str(), module.str()});
  }
}

Anchors KernelMappings::AnchorsOf(const std::string& module, RuntimeAddress first,
                                  RuntimeAddress last) const {
  Anchors anchors;
  const auto own = module_symbols_.lower_bound({first});
  for (auto symbol = own;
       symbol != module_symbols_.end() && symbol->address <= last && symbol->module == own->module;
       ++symbol) {
    anchors.emplace(symbol->name, symbol->address - first);
  }
  const auto text = text_offsets_.find(module);
  if (anchors.empty() && text != text_offsets_.end()) anchors.emplace(".text", text->second);
  return anchors;
}

// Null if kcore has nothing there.
CodeSource KernelMappings::CopiedCode(RuntimeAddress first, RuntimeAddress last,
                                      uint64_t bias) const {
  if (!copy_.kcore) return nullptr;
  std::optional<Code> code;
  for (const ElfFile::Segment& segment : copy_.kcore->segments()) {
    const uint64_t from = std::max(first.value, segment.address.value);
    const uint64_t to = std::min(last.value, segment.address.value + (segment.size - 1));
    if (from > to) continue;
    const SharedBytes bytes = copy_.kcore->BytesOf(segment);
    (code ? *code : code.emplace())
        .Add(from - bias,
             bytes.Share(bytes.view.subspan(from - segment.address.value, to - from + 1)));
  }
  if (!code) return nullptr;
  return [code](const SectionLabel&) { return code; };
}

void KernelMappings::Map(SectionLabel label, RuntimeAddress first, RuntimeAddress last,
                         uint64_t offset, Time time) {
  if (first.value == 0) return;
  if (IsImage(label.path)) {
    // The image's name ends with a symbol, and perf gives that symbol's address as the offset.
    label.kind = label.path.ends_with("_stext") ? AddressKind::kKernelCodeOffset
                                                : AddressKind::kKernelOffset;
    label.path = kKernelPath;
    label.role = Role::kKernel;
    kernel_id_ = label.build_id;
    const uint64_t bias = offset ? offset : first.value;
    // The image starts at _text, and some kernels run code between that and _stext. Only vmlinux
    // says how far apart they are, and a module that lies there has its own mapping.
    constexpr uint64_t kMostBeforeStext = 2 << 20;
    if (label.kind == AddressKind::kKernelCodeOffset)
      first.value -= std::min(first.value, kMostBeforeStext);
    Region image = RegionOf(label, first, last, bias);
    image.last = {UINT64_MAX};  // KPTI's trampoline runs far above the size that perf records.
    recording_.spaces.MapKernel(image);
  } else if (IsCompiledBpf(label)) {
    MapGenerated(first, last, time);
  } else {
    label.kind = AddressKind::kModuleOffset;
    label.role = Role::kModule;
    waiting_modules_.insert({first, {std::move(label), last, time}});
  }
}

void KernelMappings::MapGenerated(RuntimeAddress first, RuntimeAddress last, Time time) {
  waiting_regions_.emplace_back(time, Region{first, last, {.loss = Loss::kNoFile}});
}

// Some versions of perf give every module the id of the first that they read.
void KernelMappings::DropSharedBuildIds() {
  for (const auto& [first, module] : waiting_modules_) {
    const SectionLabel& label = module.label;
    if (label.build_id.empty()) continue;
    std::set<std::string>& names = modules_by_id_[label.build_id];
    if (names.insert(ModuleName(label.path)).second && names.size() == 2) {
      recording_.on_warning(fmt::format(
          "several modules have the build id {}, so they are known by name alone. Give --symdir "
          "only the builds that ran, or record with a later perf",
          label.build_id));
    }
  }
  for (auto& [first, module] : waiting_modules_) {
    if (modules_by_id_[module.label.build_id].size() > 1) module.label.build_id.clear();
  }
}

// Since Linux 6.4 a module's size includes data that lies elsewhere, so it can reach into the next.
void KernelMappings::MapModules() {
  DropSharedBuildIds();
  for (auto& [first, module] : waiting_modules_) {
    auto& [label, last, time] = module;
    const auto next = waiting_modules_.upper_bound(first);
    if (next != waiting_modules_.end()) last.value = std::min(last.value, next->first.value - 1);
    label.kernel_id = kernel_id_;
    label.anchors = AnchorsOf(label.path, first, last);
    for (const auto& anchor : label.anchors) anchor_bytes_ += sizeof anchor + anchor.first.size();
    if (anchor_bytes_ > 128 << 20)
      throw Error("its modules' symbols pass the limit of 128 MiB. Make shorter recordings");
    waiting_regions_.emplace_back(time, RegionOf(label, first, last, first.value));
  }
  waiting_modules_.clear();
  std::ranges::stable_sort(waiting_regions_, {}, [](const auto& entry) { return entry.first; });
  for (const auto& [time, region] : std::exchange(waiting_regions_, {}))
    recording_.spaces.MapCode(AddressSpaces::kKernelPid, region, time);
}

Region KernelMappings::RegionOf(const SectionLabel& label, RuntimeAddress first,
                                RuntimeAddress last, uint64_t bias) {
  const CodeSource copied = CopiedCode(first, last, bias);
  if (copied) {
    recording_.kernel_copy.code = copy_.kcore->CodeByAddress();
    recording_.kernel_copy.mappings.push_back({label.path, first, last, bias});
  }
  return {first, last, {&recording_.BinaryFor(label, copied), bias}};
}

}  // namespace etmprof

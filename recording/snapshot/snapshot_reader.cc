#include "recording/snapshot/snapshot_reader.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/xxhash.h>

#include "io/error.h"
#include "io/input_file.h"
#include "recording/snapshot/ini_file.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

std::vector<std::string> SplitList(std::string_view list) {
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(list).split(parts, ',');
  std::vector<std::string> items;
  for (const llvm::StringRef part : parts) {
    if (!part.trim().empty()) items.push_back(part.trim().str());
  }
  return items;
}

// Debuggers on Windows write their own separator.
std::string PathIn(std::string name) {
  std::ranges::replace(name, '\\', '/');
  return name;
}

// Nothing for sources that trace no instructions, such as STM.
std::optional<TraceUnit> UnitOf(const IniFile& device) {
  const std::string type = Lower(device["device"].Text("type"));
  const IniSection registers = device["regs"];
  const auto value = [&](const char* name) -> uint32_t { return registers.Number(name); };
  if (type.starts_with("etm4") || type.starts_with("ete")) {
    const bool is_ete = type.starts_with("ete");
    return TraceUnit{.protocol = is_ete ? Protocol::kEte : Protocol::kEtmV4,
                     .configr = value("trcconfigr"),
                     .idr0 = value("trcidr0"),
                     .idr1 = static_cast<uint32_t>(registers.NumberOr("trcidr1", 0x4100f403)),
                     .idr2 = value("trcidr2"),
                     .idr8 = static_cast<uint32_t>(registers.NumberOr("trcidr8", 0)),
                     .devarch = is_ete ? value("trcdevarch") : 0};
  }
  if (type.starts_with("etm3") || type.starts_with("ptm") || type.starts_with("pft")) {
    return TraceUnit{.protocol = type.starts_with("etm3") ? Protocol::kEtmV3 : Protocol::kPtm,
                     .etmcr = value("etmcr"),
                     .etmidr = value("etmidr"),
                     .etmccer = value("etmccer")};
  }
  return std::nullopt;
}

bool IsFramed(const IniSection& buffer) {
  const std::string format = Lower(buffer.Text("format"));
  if (format == "coresight" || format == "source_data") return format == "coresight";
  throw Error("{}: [{}] has the format '{}'. Export the trace as coresight or source_data",
              buffer.file, buffer.name, format);
}

// A core's type is its name, as Cortex-M55, or its architecture, as ARMv8.1-M.
bool IsMProfile(const IniFile& core) {
  const std::string type = Lower(core["device"].Find("type").value_or(""));
  return type.starts_with("cortex-m") ||
         (type.starts_with("armv") && type.find("-m") != std::string::npos);
}

class SnapshotReader {
 public:
  SnapshotReader(const fs::path& folder, Recording& recording)
      : folder_(folder),
        recording_(recording),
        main_(folder, kSnapshotMainFile),
        trace_(folder, PathIn(main_["trace"].Text("metadata"))) {}

  void Read() {
    for (const auto& entry : main_["device_list"].entries) {
      if (!IsFirstUse(entry.second)) continue;
      Try([&] {
        const IniFile device(folder_, PathIn(entry.second));
        devices_.emplace(Lower(device["device"].Text("name")), device);
      });
    }
    for (const auto& [source, buffers] : trace_["source_buffers"].entries) {
      for (const std::string& buffer : SplitList(Lower(buffers)))
        sources_of_[buffer].insert(source);
    }
    for (const auto& [core, source] : trace_["core_trace_sources"].entries)
      cores_of_[Lower(source)].insert(core);
    for (const std::string& buffer : SplitList(trace_["trace_buffers"].Text("buffers"))) {
      ReadBuffer(buffer);
    }
    std::ranges::for_each(used_files_, recording_.on_read);
    recording_.on_read(folder_ / kSnapshotMainFile);
    recording_.on_read(folder_ / PathIn(main_["trace"].Text("metadata")));
    if (!problems_.empty() && !has_usable_trace_) throw Error("{}", problems_.front());
    std::ranges::for_each(problems_, recording_.on_bad_part);
    if (recording_.counts.totals.trace_bytes == 0) {
      throw Error(
          "no buffer of the snapshot holds instruction trace. Check that [source_buffers] gives "
          "each buffer's name, and that its source has a type of ETM3, ETM4, ETE or PTM");
    }
    if (!problems_.empty()) recording_.counts.totals.trace_bytes += skipped_bytes_;
  }

 private:
  // A bad device, image or buffer costs only itself.
  bool Try(const auto& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      Note(error.what());
      return false;
    }
  }

  void Note(const std::string& problem) {
    if (noted_.insert(problem).second) problems_.push_back(problem);
  }

  bool IsFirstUse(const std::string& name) {
    std::error_code error;
    return used_files_.insert(fs::weakly_canonical(folder_ / PathIn(name), error)).second || error;
  }

  SharedBytes Load(const std::string& name) {
    if (const auto known = files_.find(name); known != files_.end()) return known->second;
    recording_.on_read(folder_ / PathIn(name));
    try {
      return files_[name] = MapFile(folder_ / PathIn(name));
    } catch (const Error& error) {
      throw Error("{} {}", name, error.what());
    }
  }

  const IniFile& Device(const std::string& name) const {
    const auto found = devices_.find(Lower(name));
    if (found != devices_.end()) return found->second;
    throw Error(
        "the trace metadata names a device '{}', but no file that {} lists has that name in its "
        "[device]. Correct the name, or list the file",
        name, kSnapshotMainFile);
  }

  void ReadBuffer(const std::string& section) {
    Losses& losses = recording_.counts.totals.losses;
    const IniSection buffer = trace_[section];
    Chunk chunk;
    if (!Try([&] { chunk.bytes = Join(SplitList(buffer.Text("file"))); }))
      return losses.Add(Loss::kCutRecording);
    TraceSources sources;
    Try([&] {
      chunk.kind = Chunk::CoreSight(IsFramed(buffer));
      sources = SourcesOf(buffer.Text("name"), chunk.is_framed());
    });
    if (sources.empty()) {
      skipped_bytes_ += chunk.bytes.view.size();
      return losses.Add(Loss::kUnknownSource, chunk.bytes.view.size());
    }
    for (const auto& [id, source] : sources) has_usable_trace_ |= with_memory_.contains(source.cpu);
    chunk.sources = std::make_shared<TraceSources>(std::move(sources));
    recording_.Submit(std::move(chunk));
  }

  TraceSources SourcesOf(const std::string& buffer, bool is_framed) {
    TraceSources sources;
    if (!sources_of_.contains(Lower(buffer))) {
      recording_.on_warning(fmt::format(
          "nothing writes to the buffer '{}', so it is not read. Name it in [source_buffers]",
          buffer));
    }
    std::map<size_t, std::string> names;
    for (const std::string& name : sources_of_[Lower(buffer)]) {
      Try([&] {
        const auto unit = UnitOf(Device(name));
        if (!unit) return;
        const char* id_register = unit->has_v4_packets() ? "trctraceidr" : "etmtraceidr";
        const size_t id = is_framed ? Device(name)["regs"].Number(id_register) & 0x7f : 0;
        const TraceSource source = SourceOf(name, *unit);
        if (sources.contains(id) && !with_memory_.contains(sources[id].cpu)) names.erase(id);
        // As in OpenCSD, the first keeps it. If the trace is the other's, it will not fit the code.
        if (const auto [holder, is_new] = names.try_emplace(id, name); !is_new) {
          throw Error(
              "'{}' and '{}' both write to the buffer '{}' {}, and that trace is taken as the "
              "first's. Remove one from [source_buffers], or give each its own trace ID",
              holder->second, name, buffer,
              is_framed ? fmt::format("with trace ID {:#x}", id) : "without frames");
        }
        sources[id] = source;
      });
    }
    return sources;
  }

  SharedBytes Join(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (!IsFirstUse(name))
        throw Error("the trace in {} is named twice. Correct the trace metadata", name);
    }
    if (names.size() == 1) return Load(names.front());
    std::string joined;
    for (const std::string& name : names) joined += AsText(Load(name).view);
    return SharedBytes::Own(std::move(joined));
  }

  // Each source gets its core's memory, as the address space of a thread of its own.
  TraceSource SourceOf(const std::string& name, const TraceUnit& unit) {
    const uint32_t number = sources_.size();
    const auto [known, is_new] = sources_.try_emplace(name, TraceSource{unit, number, number});
    TraceSource& source = known->second;
    if (!is_new) return source;
    for (const std::string& core : cores_of_[name]) {
      Try([&] {
        source.unit.m_profile = IsMProfile(Device(core));
        MapMemory(Device(core), *source.fixed_thread);
      });
    }
    return source;
  }

  void MapMemory(const IniFile& core, uint32_t thread) {
    struct Image {
      std::string name;
      uint64_t address;
      SharedBytes bytes;
    };
    std::vector<Image> images;
    for (const IniSection& dump : core.sections()) {
      if (!dump.name.starts_with("dump")) continue;
      Try([&] {
        const SharedBytes file = Load(dump.Text("file"));
        Bytes bytes =
            file.view.subspan(std::min<uint64_t>(dump.NumberOr("offset", 0), file.view.size()));
        bytes = bytes.first(std::min<uint64_t>(dump.NumberOr("length", UINT64_MAX), bytes.size()));
        if (!bytes.empty())
          images.push_back({dump.Text("file"), dump.Number("address"), file.Share(bytes)});
      });
    }
    if (images.empty()) return;
    with_memory_.insert(thread);
    std::ranges::stable_sort(images, {}, &Image::address);

    // Images have no build id. A digest in the name keeps different memory from ever being merged.
    Code code;
    std::string digests;
    for (const Image& image : images) {
      code.Add(image.address, image.bytes);
      AppendValues(digests, image.address, Digest(image.bytes.view));
    }
    const Image& largest =
        *std::ranges::max_element(images, {}, [](const Image& i) { return i.bytes.view.size(); });
    const SectionLabel label{.path = fmt::format("/snapshot/{}@{:016x}",
                                                 fs::path(PathIn(largest.name)).filename().string(),
                                                 llvm::xxh3_64bits(digests)),
                             .kind = AddressKind::kRaw};
    const TracedBinary& binary = recording_.BinaryFor(label, [code](const auto&) { return code; });
    for (const Image& image : images) {
      const RuntimeAddress first{image.address};
      const uint64_t span = std::min(image.bytes.view.size() - 1, UINT64_MAX - image.address);
      recording_.spaces.MapCode(thread, {first, first + span, {.binary = &binary}}, {});
    }
  }

  // Cores usually share their images.
  uint64_t Digest(Bytes bytes) {
    const auto [digest, is_new] = digests_.try_emplace({bytes.data(), bytes.size()});
    if (is_new) digest->second = llvm::xxh3_64bits(llvm::ArrayRef(bytes.data(), bytes.size()));
    return digest->second;
  }

  const fs::path folder_;
  Recording& recording_;
  const IniFile main_;
  const IniFile trace_;
  std::map<std::string, IniFile> devices_;
  std::map<std::string, SharedBytes> files_;
  std::map<std::pair<const uint8_t*, size_t>, uint64_t> digests_;
  std::set<fs::path> used_files_;
  std::map<std::string, std::set<std::string>> sources_of_;  // By buffer.
  std::map<std::string, std::set<std::string>> cores_of_;    // By source.
  std::map<std::string, TraceSource> sources_;
  std::set<uint32_t> with_memory_;  // Of those, by number.
  bool has_usable_trace_ = false;
  size_t skipped_bytes_ = 0;
  std::vector<std::string> problems_;
  std::set<std::string> noted_;
};

}  // namespace

bool IsSnapshot(const fs::path& folder) {
  std::error_code error;
  return fs::is_regular_file(folder / kSnapshotMainFile, error);
}

void ReadSnapshot(const fs::path& folder, Recording& recording) {
  SnapshotReader(folder, recording).Read();
}

}  // namespace etmprof

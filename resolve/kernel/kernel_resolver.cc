#include "resolve/kernel/kernel_resolver.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <deque>
#include <functional>
#include <set>

#include "binary/kernel/module_name.h"
#include "resolve/kernel/copy_walker.h"
#include "resolve/kernel/evidence.h"
#include "resolve/kernel/placement.h"
#include "resolve/kernel/reading_counter.h"
#include "resolve/waits.h"
#include "resolve/wrong_code.h"

namespace etmprof {

// One build of the kernel, and the modules that ran with it.
class KernelResolver::Group {
 public:
  Group(KernelResolver& resolver, CopyWalker& copy) : resolver_(resolver), copy_(copy) {}

  void Add(Section& section) {
    if (section.label.role == Role::kModule) named_modules_.insert(ModuleName(section.label.path));
    has_kernel_section_ |= section.label.role == Role::kKernel;
    if (const KernelFile* file = resolver_.FileOf(section.label.name()))
      sources_.push_back({&section, BinaryOf(*file, section.label)});
  }

  // Returns what the files explain, at file offsets. The rest goes to the copy, or is lost.
  std::vector<Section> Resolve(const std::string& kernel_id, const SectionFilter& must_fit,
                               KernelReadings* readings) {
    const size_t with_sections = results_.size();
    AddCallees(kernel_id);
    const auto shared_graph = std::make_shared<PatchedGraph>(files_, kernel_);
    PatchedGraph& graph = *shared_graph;
    Place(graph);
    SettleWaits(graph);
    if (readings && !readings->graph) KeepReadings(shared_graph, *readings);
    std::vector<Section*> results;
    results.reserve(results_.size());
    for (Section& result : results_) results.push_back(&result);
    ReadingCounter counter(graph, results);
    ReadPaths(graph, counter);
    counter.Finish();
    for (Source& source : sources_) Finish(source, must_fit);
    // Then a filter has dropped the kernel's own paths, and the rest would pass for the whole.
    if (!has_kernel_section_) results_.resize(with_sections);
    return std::move(results_);
  }

 private:
  struct Source {
    Section* section;
    uint32_t binary;
    std::vector<Placement> placements;
    Counts<Path> for_copy;
    Fit fit{};
    // Each path once. With the copy a hot patch costs nothing, so only another build matters.
    Fit distinct_fit{};
    KernelReadings::Source* kept = nullptr;
  };
  struct Ambiguous {
    Source* source;
    const std::pair<Path, uint64_t>* row;
    std::vector<Reading> readings;
  };

  uint32_t BinaryOf(const KernelFile& file, const SectionLabel& label) {
    const uint32_t binary = std::ranges::find(files_, &file) - files_.begin();
    if (binary < files_.size()) return binary;
    if (label.role == Role::kKernel) kernel_ = binary;
    files_.push_back(&file);
    results_.push_back(
        {.label = {.path = label.path, .build_id = label.build_id, .role = label.role}});
    return binary;
  }

  // A binary that was only called, and in which no path starts, has no section. A module is then
  // known only by name, so it must at least be of the same build of the kernel as its caller.
  void AddCallees(const std::string& kernel_id) {
    const SectionLabel kernel{
        .path = std::string(kKernelPath), .build_id = kernel_id, .role = Role::kKernel};
    if (const KernelFile* file =
            kernel_ || kernel_id.empty() ? nullptr : resolver_.FileOf(kernel.name()))
      BinaryOf(*file, kernel);
    for (size_t caller = 0; caller < files_.size();) {  // They grow meanwhile.
      const ElfFile& own = *files_[caller++]->binary.code;
      for (const llvm::StringRef name : llvm::split(ModuleInfo(own, "depends"), ',')) {
        const std::string path = fmt::format("{}.ko", name.str());
        const KernelFile* file = name.empty() || !named_modules_.insert(ModuleName(path)).second
                                     ? nullptr
                                     : resolver_.FileOf({path, "", Role::kModule});
        if (file && ModuleInfo(*file->binary.code, "vermagic") == ModuleInfo(own, "vermagic"))
          BinaryOf(
              *file,
              {.path = path, .build_id = file->binary.code->build_id(), .role = Role::kModule});
      }
    }
  }

  // The kernel goes first: whether a module's paths fit depends on where ftrace is on in it.
  void Place(PatchedGraph& graph) {
    std::ranges::stable_partition(sources_,
                                  [&](const Source& source) { return source.binary == kernel_; });
    for (Source& source : sources_) {
      if (source.section->paths.empty()) continue;
      source.placements = FindPlacements(*source.section, source.binary, graph);
      for (const Placement& placement : source.placements) {
        for (const auto& [path, count] : source.section->paths) {
          if (const auto start = placement(path.start))
            graph.NotePathStart({source.binary, *start});
        }
      }
    }
  }

  void SettleWaits(PatchedGraph& graph) {
    using enum WaitEvidence::Grade;
    PathReader reader(graph);
    WaitEvidence evidence;
    std::vector<Reading> readings;
    for (Source& source : sources_) {
      evidence.Add(*source.section, [&](const Path& path) -> std::optional<WaitEvidence::Grade> {
        readings.clear();
        bool has_met_wait = false;
        for (const Placement& placement : source.placements) {
          const auto placed = PlacePath(path, source.binary, placement);
          if (placed && reader.Read(*placed, readings)) has_met_wait |= reader.has_met_wait();
        }
        if (!has_met_wait) return std::nullopt;
        if (readings.empty()) return kMismatch;
        return std::ranges::any_of(readings, &Reading::explains_end) ? kEndsAtIndirectBranch
                                                                     : kJustStops;
      });
    }
    evidence.Settle(resolver_.warn_);
  }

  void KeepReadings(std::shared_ptr<PatchedGraph> graph, KernelReadings& readings) {
    readings.graph = std::move(graph);
    for (const Section& result : results_) readings.names.push_back(result.label.name());
    for (Source& source : sources_) {
      if (source.placements.size() != 1) continue;
      const auto [entry, is_new] = readings.sources.try_emplace(
          source.section->label.path, source.binary, source.placements[0]);
      source.kept = is_new ? &entry->second : nullptr;
    }
  }

  // The kernel and each module start at a page, so they agree on the low bits of an address.
  std::optional<uint64_t> DistanceInPage(KernelPlace start, uint64_t address) const {
    const ElfFile& file = *files_[start.binary]->binary.code;
    if (start.binary == kernel_) {
      const auto own = file.AddressOf({start.offset});
      return own ? std::optional((address - own->value) % kPage) : std::nullopt;
    }
    std::set<uint64_t> distances;
    for (const Source& source : sources_) {
      if (source.binary != start.binary) continue;
      // A module's PLTs come before its text, and are smaller.
      for (uint64_t at = address % kPage; at < 2 * file.CodeSize() + 4 * kPage; at += kPage) {
        for (const Placement& placement : source.placements) {
          if (const auto offset = placement(at); offset && *offset - start.offset < kPage)
            distances.insert(*offset - start.offset);
        }
      }
    }
    return distances.size() == 1 ? std::optional(*distances.begin()) : std::nullopt;
  }

  // A path that fits in one way is taken that way. The others wait for what those show.
  void ReadPaths(PatchedGraph& graph, ReadingCounter& counter) {
    PathReader reader(graph, std::bind_front(&Group::DistanceInPage, this));
    Evidence evidence(std::ranges::any_of(
        sources_, [](const Source& source) { return source.section->recordings > 1; }));
    std::deque<Ambiguous> ambiguous;
    std::vector<Reading> readings;
    for (Source& source : sources_) {
      if (source.placements.empty()) continue;
      for (const auto& row : source.section->paths) {
        if (!ReadOne(source, row, reader, readings)) continue;
        evidence.Add(readings);
        if (readings.size() > 1) {
          ambiguous.push_back({&source, &row, std::move(readings)});
        } else {
          Count(source, row, readings, counter);
        }
      }
    }
    // What one round decides can decide more.
    for (size_t before = SIZE_MAX; ambiguous.size() < before;) {
      before = ambiguous.size();
      for (Ambiguous& path : ambiguous) evidence.Prune(path.readings);
      std::erase_if(ambiguous, [&](const Ambiguous& path) {
        if (path.readings.size() > 1) return false;
        evidence.Add(path.readings);
        Count(*path.source, *path.row, path.readings, counter);
        return true;
      });
    }
    for (const Ambiguous& path : ambiguous) Count(*path.source, *path.row, path.readings, counter);
  }

  // False if the path has no reading, and has been dealt with.
  bool ReadOne(Source& source, const std::pair<Path, uint64_t>& row, PathReader& reader,
               std::vector<Reading>& readings) {
    const auto& [path, count] = row;
    readings.clear();
    std::optional<uint64_t> start;
    bool has_tried_all = true;
    for (const Placement& placement : source.placements) {
      const auto placed = PlacePath(path, source.binary, placement);
      if (placed) start = placed->start.offset;
      if (placed && !reader.Read(*placed, readings)) has_tried_all = false;
    }
    if (source.placements.size() > 1)
      KeepThoseAtEntriesAndReturns(*files_[source.binary], readings);
    if (has_tried_all && !readings.empty()) {
      ++source.distinct_fit.fitting;
      return true;
    }

    Section& result = results_[source.binary];
    if (copy_.Covers(*source.section)) {
      source.for_copy.Add(path, count);
      source.distinct_fit.mismatch += has_tried_all && start;
    } else if (!has_tried_all) {
      result.losses.Add(Loss::kUndecidedPatch, count);
      AddTo(result.fitting_paths, count);
    } else if (!start) {
      // The PLT is the loader's code, and is never counted.
      if (source.binary == kernel_ || !MayBeInPlt(path)) result.losses.Add(Loss::kUnmapped, count);
    } else {
      result.losses.Add(Loss::kMismatch, count);
      result.mismatches.Add(*start, count);
      AddTo(source.fit.mismatch, count);
    }
    return false;
  }

  // Two boots may have placed a module a few instructions apart, and most paths then fit both.
  static void KeepThoseAtEntriesAndReturns(const KernelFile& file, std::vector<Reading>& readings) {
    const auto targets = [&](const Reading& reading) {
      const PlacedPath& placed = reading.placed;
      return file.IsEntryOrReturn(placed.start.offset) +
             (placed.next && file.IsEntryOrReturn(*placed.next));
    };
    int most = 0;
    for (const Reading& reading : readings) most = std::max(most, targets(reading));
    std::erase_if(readings, [&](const Reading& reading) { return targets(reading) < most; });
  }

  void Count(Source& source, const std::pair<Path, uint64_t>& row,
             const std::vector<Reading>& readings, ReadingCounter& counter) {
    // Nearly any atoms lead to one of a module's calls, so a path that leaves there proves nothing.
    const bool has_left = readings[0].finish == Reading::Finish::kLeftCode;
    if (copy_.Covers(*source.section) && (has_left || readings.size() > 1))
      return source.for_copy.Add(row.first, row.second);
    counter.Count(readings, row.second);
    if (const Reading& first = readings[0]; source.kept && counter.CallAlike(readings)) {
      source.kept->ways.try_emplace(row.first, first.edges, first.finish, first.last,
                                    first.instructions_of_last, readings.size() == 1);
    }
    if (!has_left) AddTo(source.fit.fitting, row.second);
  }

  void Finish(Source& source, const SectionFilter& must_fit) {
    if (source.placements.empty()) return;
    Section& section = *source.section;
    if (must_fit(section.label))
      RequireRightCode(section.label, copy_.Covers(section) ? source.distinct_fit : source.fit,
                       files_[source.binary]->has_tables ? kMostMismatchesWithPatches
                                                         : kMostMismatchesWithoutPatches,
                       resolver_.finder_);
    section.paths = std::move(source.for_copy);
    // Whatever else it has goes where its paths went.
    if (!copy_.Covers(section))
      MoveToFileOffsets(section, std::bind_front(&Group::PlaceEntry, this, std::cref(source)));
  }

  // Of several boots' places for a module, an entry into it belongs to the one with an entry or
  // return site there.
  std::optional<uint64_t> PlaceEntry(const Source& source, uint64_t address) const {
    if (source.placements.size() == 1) return source.placements[0](address);
    std::set<uint64_t> offsets;
    for (const Placement& placement : source.placements) {
      if (const auto offset = placement(address);
          offset && files_[source.binary]->IsEntryOrReturn(*offset))
        offsets.insert(*offset);
    }
    return offsets.size() == 1 ? std::optional(*offsets.begin()) : std::nullopt;
  }

  KernelResolver& resolver_;
  CopyWalker& copy_;
  std::vector<Source> sources_;
  std::vector<const KernelFile*> files_;
  std::vector<Section> results_;  // For each file.
  std::optional<uint32_t> kernel_;
  std::set<std::string> named_modules_;
  bool has_kernel_section_ = false;
};

const KernelFile* KernelResolver::FileOf(const BinaryName& name) {
  const Binary& binary = finder_.Find(name, BinaryFinder::Need::kCode);
  if (!binary.code || binary.code->machine() != Machine::kAarch64) return nullptr;
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<const KernelFile>& file = files_[binary.code.get()];
  if (file) return file.get();
  file = std::make_unique<KernelFile>(binary);
  for (const std::string& problem : file->problems) {
    warn_(
        fmt::format("{}: {}. Paths through its patches will be lost as misfits: record with `perf "
                    "record --kcore`",
                    binary.code->path(), problem));
  }
  return file.get();
}

KernelResolver::Resolved KernelResolver::Resolve(std::vector<Section> sections,
                                                 const CopiedText& copy, const Options& options) {
  std::set<std::string> kernel_ids;
  bool has_paths = false;
  for (const Section& section : sections) {
    if (section.label.role == Role::kKernel) kernel_ids.insert(section.label.build_id);
    if (section.label.role != Role::kUser && !section.paths.empty()) has_paths = true;
  }
  const auto is_wanted = [&](const Section& section) {
    return section.label.role != Role::kUser && options.wanted(section.label);
  };
  if (!has_paths || std::ranges::none_of(sections, is_wanted)) return {std::move(sections)};

  CopyWalker copy_walker(copy, sections);
  std::map<std::string, Group> groups;
  for (Section& section : sections) {
    const SectionLabel& label = section.label;
    if (label.role == Role::kUser) continue;
    // A module that does not name its kernel is taken to have run with the only one.
    const std::string& id = label.role == Role::kKernel ? label.build_id
                            : label.kernel_id.empty() && kernel_ids.size() == 1
                                ? *kernel_ids.begin()
                                : label.kernel_id;
    groups.try_emplace(id, *this, copy_walker).first->second.Add(section);
  }
  std::vector<Section> results;
  KernelReadings readings;
  const auto must_fit = [&](const SectionLabel& label) {
    return options.wanted(label) && (!options.trusts_build_ids || label.build_id.empty());
  };
  for (auto& [id, group] : groups) {
    for (Section& result :
         group.Resolve(id, must_fit, options.keeps_readings ? &readings : nullptr)) {
      if (!result.IsEmpty()) results.push_back(std::move(result));
    }
  }
  for (Section& section : sections) {
    if (copy_walker.Covers(section)) copy_walker.Walk(section, std::exchange(section.paths, {}));
  }
  std::ranges::move(results, std::back_inserter(sections));
  return {std::move(sections), std::move(readings)};
}

}  // namespace etmprof

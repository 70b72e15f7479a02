#include "resolve/kernel/placement.h"

#include <algorithm>
#include <map>
#include <set>

namespace etmprof {

// A recording says where the kernel was, but not where KPTI mapped its trampoline a second time.
// It says where a module was, but not always where its code was: the loader puts a PLT first, whose
// size it works out. Both are inferred here, from which place makes the paths fit.
namespace {

using Paths = std::vector<const Path*>;

class Placer {
 public:
  Placer(uint32_t binary, PatchedGraph& graph)
      : binary_(binary), file_(graph.file(binary)), reader_(graph) {}

  std::vector<Placement> OfKernel(const Section& section) {
    const auto stated = StatedPlacement(section, file_.binary);
    if (!stated) return {};
    const std::map<uint64_t, uint64_t> aliases = FindTrampolines(section, stated);
    return {[stated, aliases](uint64_t address) {
      const auto alias = aliases.find(PageOf(address));
      return alias == aliases.end() ? stated(address) : alias->second + address % kPage;
    }};
  }

  std::vector<Placement> OfModule(const Section& section) {
    constexpr size_t kPathsForEachMismatch = 200;
    const Paths all = Hottest(section);
    const auto are_many = [&](const Paths& mismatches) {
      return mismatches.size() * kPathsForEachMismatch > all.size();
    };
    std::vector<Placement> as_stated;
    Paths left = all;
    if (const Placement stated = StatedPlacement(section, file_.binary)) {
      as_stated = {stated};
      left = Mismatches(all, stated);
    }
    std::vector<Placement> placements = as_stated;
    // simpleperf does not say whether it measured from the base or from .text.
    if (const Placement other = !as_stated.empty() && are_many(left) ? Infer(all) : nullptr) {
      if (Paths mismatches = Mismatches(all, other); 10 * mismatches.size() < left.size()) {
        placements = {other};
        left = std::move(mismatches);
      }
    }
    while (placements.size() < kMostPlacements) {
      if (!placements.empty())
        std::erase_if(left, [](const Path* path) { return MayBeInPlt(*path); });
      if (!are_many(left)) break;
      const Placement inferred = Infer(left);
      if (!inferred) break;
      placements.push_back(inferred);
      left = Mismatches(left, inferred);
    }
    if (4 * left.size() > all.size()) return as_stated;
    if (!placements.empty()) AddCloseOnes(section, placements);
    return placements;
  }

 private:
  static constexpr size_t kMostPlacements = 8;
  static uint64_t PageOf(uint64_t address) { return address & -kPage; }

  bool Fits(const Path& path, const Placement& placement) {
    const auto placed = PlacePath(path, binary_, placement);
    std::vector<Reading> readings;
    return placed && (!reader_.Read(*placed, readings) || !readings.empty());
  }

  Paths Mismatches(Paths paths, const Placement& placement) {
    std::erase_if(paths, [&](const Path* path) { return Fits(*path, placement); });
    return paths;
  }

  bool FitsFromEntryOrReturn(const Path& path, const Placement& placement) {
    const auto start = placement(path.start);
    return start && file_.IsEntryOrReturn(*start) && Fits(path, placement);
  }

  // Another boot's paths mostly still fit if it placed the module a few instructions away. But then
  // they start off the entries and return sites, which a path that keeps coming back hardly ever
  // does.
  void AddCloseOnes(const Section& section, std::vector<Placement>& placements) {
    constexpr uint64_t kOften = 8;
    Paths strays = Hottest(section, kOften);
    const auto drop_those_of = [&](const Placement& placement) {
      return std::erase_if(
          strays, [&](const Path* path) { return FitsFromEntryOrReturn(*path, placement); });
    };
    std::ranges::for_each(placements, drop_those_of);
    while (!strays.empty() && placements.size() < kMostPlacements) {
      const Placement other = Infer(strays);
      if (!other) return;
      if (const size_t explained = drop_those_of(other); explained < strays.size()) return;
      placements.push_back(other);
    }
  }

  static Paths Hottest(const Section& section, uint64_t least_count = 1) {
    constexpr size_t kEnough = 2000;
    std::vector<std::pair<uint64_t, const Path*>> rows;
    for (const auto& [path, count] : section.paths) {
      if (count >= least_count) rows.emplace_back(count, &path);
    }
    std::ranges::sort(rows, [](const auto& a, const auto& b) {
      return std::tie(b.first, a.second) < std::tie(a.first, b.second);
    });
    Paths paths(std::min(rows.size(), kEnough));
    for (size_t i = 0; i < paths.size(); ++i) paths[i] = rows[i].second;
    return paths;
  }

  static std::set<uint64_t> AddressesOf(const Paths& paths) {
    constexpr size_t kEnough = 200;
    std::set<uint64_t> addresses;
    for (const Path* path : paths) {
      if (addresses.size() >= kEnough) break;
      addresses.insert(path->start);
      if (path->ending == Ending::kAddress) addresses.insert(path->next);
    }
    return addresses;
  }

  // A path still fits if it starts a little further into its block, so only entries and return
  // sites tell the exact place. This counts those at which fitting paths start or end.
  size_t EntriesAndReturns(const Paths& paths, const Placement& placement) {
    Paths fitting = paths;
    std::erase_if(fitting, [&](const Path* path) { return !Fits(*path, placement); });
    return std::ranges::count_if(AddressesOf(fitting), [&](uint64_t address) {
      const auto offset = placement(address);
      return offset && file_.IsEntryOrReturn(*offset);
    });
  }

  // The offsets of the section from the base that put the most addresses on entries and return
  // sites.
  std::vector<uint64_t> Candidates(const Paths& paths, const TextSection& text) const {
    constexpr size_t kFinalists = 12, kPltEntry = 12;
    const uint64_t furthest = 2 * kPage +
                              kPltEntry * (file_.imports.size() + file_.veneer_sites.size()) +
                              (file_.binary.code->CodeSize() - text.size);
    std::vector<uint64_t> targets;
    for (uint64_t at = 0; at < text.size; at += 4) {
      if (file_.IsEntryOrReturn(text.address.value + at)) targets.push_back(at);
    }
    std::vector<std::pair<int, uint64_t>> votes;  // Negative, so that the best sort first.
    for (uint64_t offset = 0; offset <= furthest; offset += 4) votes.emplace_back(0, offset);
    for (const uint64_t address : AddressesOf(paths)) {
      for (auto target = std::ranges::lower_bound(targets, address - std::min(address, furthest));
           target != targets.end() && *target <= address; ++target)
        --votes[(address - *target) / 4].first;
    }
    std::ranges::sort(votes);
    std::vector<uint64_t> offsets(kFinalists);
    for (size_t i = 0; i < kFinalists; ++i) offsets[i] = votes[i].second;
    return offsets;
  }

  // Null unless one place clearly explains some of the paths better than any other does.
  Placement Infer(const Paths& paths) {
    constexpr size_t kFewestTargets = 2;
    const TextSection text = LargestText(*file_.binary.code);
    std::vector<std::pair<size_t, Placement>> finalists;
    for (const uint64_t offset : Candidates(paths, text)) {
      const Placement placement =
          ModulePlacement(*file_.binary.code, {{std::string(text.name), offset}});
      finalists.emplace_back(EntriesAndReturns(paths, placement), placement);
    }
    std::ranges::stable_sort(finalists, std::greater(),
                             [](const auto& finalist) { return finalist.first; });
    const auto& [targets, best] = finalists[0];
    if (targets < kFewestTargets) return nullptr;
    Paths explained = paths;
    std::erase_if(explained, [&](const Path* path) { return !FitsFromEntryOrReturn(*path, best); });
    const size_t own = EntriesAndReturns(explained, best);
    const bool has_rival = std::any_of(
        finalists.begin() + 1, finalists.end(),
        [&](const auto& rival) { return EntriesAndReturns(explained, rival.second) >= own; });
    return has_rival ? nullptr : best;
  }

  // By page of the section's addresses, the file offset that was mapped there. The fixmap is at
  // another distance from the kernel in each boot, but always much further than other code is.
  std::map<uint64_t, uint64_t> FindTrampolines(const Section& section, const Placement& stated) {
    constexpr uint64_t kFar = uint64_t{1} << 32, kLargest = 16 * kPage;
    const auto first = file_.OffsetOf("__entry_tramp_text_start"),
               end = file_.OffsetOf("__entry_tramp_text_end");
    if (!first || !end || *end - *first > kLargest ||
        section.label.kind == AddressKind::kFileOffset)
      return {};
    const uint64_t size = *end - *first;
    std::vector<Paths> clusters;
    for (const auto& [path, count] : section.paths) {
      if (path.start < kFar || stated(path.start)) continue;
      if (clusters.empty() || path.start - PageOf(clusters.back()[0]->start) >= size)
        clusters.emplace_back();
      clusters.back().push_back(&path);
    }

    std::map<uint64_t, uint64_t> aliases;
    for (const Paths& paths : clusters) {
      std::vector<uint64_t> bases;
      for (uint64_t before = 0; before < size; before += kPage) {
        const uint64_t base = PageOf(paths[0]->start) - before;
        const auto placement = [&](uint64_t address) {
          return address - base < size ? *first + (address - base) : stated(address);
        };
        if (Mismatches(paths, placement).empty()) bases.push_back(base);
      }
      for (uint64_t at = 0; bases.size() == 1 && at < size; at += kPage)
        aliases[bases[0] + at] = *first + at;
    }
    return aliases;
  }

  const uint32_t binary_;
  const KernelFile& file_;
  PathReader reader_;
};

}  // namespace

bool MayBeInPlt(const Path& path) {
  return path.atoms.empty() ||
         (path.atoms.size() == 1 && path.atoms[0] && path.ending != Ending::kException);
}

std::optional<PlacedPath> PlacePath(const Path& path, uint32_t binary, const Placement& placement) {
  const auto start = placement(path.start);
  if (!start) return std::nullopt;
  PlacedPath placed{&path, {binary, *start}};
  if (path.ending == Ending::kAddress || path.ending == Ending::kException)
    placed.next = placement(path.next);
  // An exception can come just behind a section's last instruction.
  if (const auto last = path.ending == Ending::kException && !placed.next ? placement(path.next - 4)
                                                                          : std::nullopt)
    placed.next = *last + 4;
  return placed;
}

std::vector<Placement> FindPlacements(const Section& section, uint32_t binary,
                                      PatchedGraph& graph) {
  Placer placer(binary, graph);
  return section.label.kind == AddressKind::kModuleOffset ? placer.OfModule(section)
                                                          : placer.OfKernel(section);
}

}  // namespace etmprof

// The counts that every command works on.
#pragma once

#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "branchlist/contexts.h"
#include "branchlist/count.h"
#include "branchlist/loss.h"
#include "branchlist/path.h"
#include "branchlist/range.h"
#include "io/binary_name.h"

namespace etmprof {

// What a section's addresses are measured from. Kinds convert only with the binary.
enum class AddressKind : uint8_t {
  kFileOffset,
  kElfAddress,
  kKernelOffset,  // From the symbol _text.
  kModuleOffset,  // From the module's base.
  kRaw,
  kKernelCodeOffset,  // From the symbol _stext, which simpleperf records instead.
};

// Where some of a module's symbols or sections were, from its base, by name.
using Anchors = std::map<std::string, uint64_t, std::less<>>;

// What a section is about. Two labels name the same section if their kinds, anchors and ids
// are equal; paths count only where there is no build id.
struct SectionLabel {
  std::string path;      // As recorded.
  std::string build_id;  // Hexadecimal, or empty.
  AddressKind kind = AddressKind::kFileOffset;
  Anchors anchors;  // Only for module offsets.
  Role role = Role::kUser;
  // Only for module offsets: the build of the kernel that the paths run on into. May be empty.
  std::string kernel_id;

  std::tuple<std::string_view, std::string_view, AddressKind, const Anchors&, std::string_view>
  Identity() const {
    return {build_id, build_id.empty() ? path : std::string_view(), kind, anchors, kernel_id};
  }
  struct ByIdentity {
    bool operator()(const SectionLabel& a, const SectionLabel& b) const {
      return a.Identity() < b.Identity();
    }
  };

  BinaryName name() const { return {path, build_id, role}; }

  auto operator<=>(const SectionLabel&) const = default;
};

// Whether the offsets are those of an APK, and not of a library in it.
inline bool IsWholeApk(const SectionLabel& label) {
  return label.path.ends_with(".apk") && label.build_id.empty() && label.role == Role::kUser &&
         label.kind == AddressKind::kFileOffset;
}

// "build id 12ab…" or "no build id"
std::string BuildIdPhrase(const std::string& build_id);
// "/bin/ls (build id 12ab…)"
std::string Describe(const SectionLabel& label);

// Says whether a section is wanted.
using SectionFilter = std::function<bool(const SectionLabel&)>;
inline bool AnySection(const SectionLabel&) { return true; }

// Where a section's ranges came from, as a set of bits.
enum class Origin : uint8_t {
  kNone = 0,
  kTrace = 1,         // They were checked against the code when their paths were walked.
  kBranchStacks = 2,  // They need no code, so they may never have met it.
  kSpe = 4,           // They are estimated from its sampled branches, and never stored.
};

inline bool Includes(Origin origin, Origin one) {
  return (static_cast<uint8_t>(origin) & static_cast<uint8_t>(one)) != 0;
}

inline void operator|=(Origin& origin, Origin other) {
  origin = static_cast<Origin>(static_cast<uint8_t>(origin) | static_cast<uint8_t>(other));
}

// One binary's counts. A section means the same whatever other sections are beside it.
struct Section {
  SectionLabel label;

  // A new table is a member here, a descriptor below, and a TableForm in tables.cc.
  Counts<Range> ranges;
  Counts<Branch> branches;
  Counts<Path> paths;             // Not resolved yet, because the binary was not at hand.
  Counts<uint64_t> mismatches;    // Paths that did not fit the code, by where they started.
  Counts<SampledBranch> sampled;  // Each sample counts as its interval.
  Contexts contexts;  // Says of some of those ranges and branches who had called. May be empty.
  // For each recording, where its ranges start, in the order of their first run. Never stored.
  std::multiset<std::vector<uint64_t>> first_runs;

  uint64_t recordings = 0;
  uint64_t instructions = 0;
  uint64_t fitting_paths = 0;
  uint64_t samples = 0;  // How many went into `sampled`.
  Origin origin = Origin::kNone;
  bool is_emulated = false;  // Some of it ran under QEMU.
  Losses losses;

  // False for a binary that was only branched into, as when an address filter left it out.
  bool HasTrace() const {
    return !ranges.empty() || !paths.empty() || HasOwnSamples() || losses != Losses();
  }
  bool HasOwnSamples() const {
    return std::ranges::any_of(sampled.Unsettled(),
                               [](const auto& row) { return Branch::IsAddress(row.first.from); });
  }

  // How many executions one of its samples stands for.
  double MeanInterval() const {
    return static_cast<double>(Sum(sampled)) / static_cast<double>(std::max<uint64_t>(samples, 1));
  }

  bool HasSamples() const { return origin >= Origin::kBranchStacks; }
  // Nothing in it has been walked through the code.
  bool IsOnlySampled() const { return HasSamples() && !Includes(origin, Origin::kTrace); }
  bool IsEmpty() const { return !HasTrace() && branches.empty() && sampled.empty(); }

  // Those that fit, those that wait and those that were lost.
  uint64_t AllPaths() const {
    return Saturated(__uint128_t{fitting_paths} + Sum(paths) + losses.Paths());
  }

  // Adds the counts and leaves the label.
  void Add(Section other);
  bool operator==(const Section&) const = default;
};

// Tables are known by these descriptors, so two may have the same kind of row.
template <auto kMember>
struct TableAt {
  static auto& In(auto& section) { return section.*kMember; }
};
struct RangeTable : TableAt<&Section::ranges> {};
struct BranchTable : TableAt<&Section::branches> {};
struct UnresolvedTable : TableAt<&Section::paths> {};
struct MismatchTable : TableAt<&Section::mismatches> {};
struct SampledTable : TableAt<&Section::sampled> {};

void ForEachTable(const auto& visit) {
  visit(RangeTable());
  visit(BranchTable());
  visit(UnresolvedTable());
  visit(MismatchTable());
  visit(SampledTable());
}

// What belongs to no binary. The file format calls it the ledger.
struct Totals {
  uint64_t recordings = 0;
  uint64_t trace_bytes = 0;
  uint64_t paths = 0;  // All that the recordings had, in any binary or none. 0 in older lists.
  Losses losses;

  void Add(const Totals& other);
  bool operator==(const Totals&) const = default;
};

// Adding is commutative and associative, so a merge does not depend on the order of its inputs.
class BranchList {
 public:
  Totals totals;

  // In the order of their identities.
  auto sections() const { return std::views::values(sections_); }
  // To change counts. To change what a section is about, take it out and add it again.
  auto sections() { return std::views::values(sections_); }
  // The one with that identity, or null.
  const Section* Find(const SectionLabel& label) const;
  std::vector<Section> TakeSections();
  void RemoveIf(const std::function<bool(const Section&)>& is_removed);

  void Add(Section section);
  void Add(BranchList other);

  // For a list that was just made from one recording.
  void CountAsOneRecording();

  // Whether any binary has ranges or paths, or had paths until it was found missing.
  bool HasCounts() const;
  bool HasStacks() const;
  // Then its counts are estimates.
  bool HasSamples() const;
  bool IsOnlySampled() const;
  bool HasSpe() const;
  bool IsEmulated() const;
  // The instructions that ran under a stack that is known all the way out.
  uint64_t InstructionsWithWholeStacks() const;
  // Of the totals and every section.
  Losses TotalLosses() const;
  uint64_t TotalInstructions() const;

  bool operator==(const BranchList& other) const {
    return totals == other.totals && std::ranges::equal(sections(), other.sections());
  }

 private:
  std::map<SectionLabel, Section, SectionLabel::ByIdentity> sections_;
};

// Throws if one input names more binaries than a fleet has.
void RequireFewBinaries(size_t count);

}  // namespace etmprof

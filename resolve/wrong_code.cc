// A few paths misfit in any long trace, from damage. In another build of the code, most do.
#include "resolve/wrong_code.h"

#include "binary/instruction.h"
#include "io/error.h"

namespace etmprof {
namespace {

constexpr uint64_t kFewMisfits = 8;

// The kernel patches itself, and one hot patch makes many misfits. But they start in few places.
bool LooksPatched(const Section& section, double misfit_share) {
  constexpr double kMostPatchedShare = 0.75;
  if (misfit_share > kMostPatchedShare) return false;
  constexpr size_t kRangesForEachPlace = 8;
  const size_t places = section.misfits.size();
  return section.label.role != Role::kUser && !section.ranges.empty() && places > 0 &&
         (places < kFewMisfits || places < section.ranges.size() / kRangesForEachPlace);
}

}  // namespace

Fit Fit::OfPaths(const Section& section) {
  // Nearly any atoms lead to one of a module's calls to the kernel, so those paths prove nothing.
  const uint64_t unproven = section.label.role == Role::kUser ? 0 : section.losses[Loss::kLeftCode];
  return {section.fitting_paths - std::min(section.fitting_paths, unproven),
          section.losses[Loss::kMisfit]};
}

Fit Fit::OfBranches(const Section& section, const ElfFile& file) {
  const Code code = file.CodeByOffset();
  Fit fit{0, section.losses[Loss::kMisfit]};
  for (const auto& [branch, count] : section.branches) {
    if (!Branch::IsAddress(branch.from) || !Branch::IsAddress(branch.to)) continue;
    const Bytes bytes = code.From(branch.from);
    const bool fits =
        file.machine() != Machine::kAarch64
            ? !bytes.empty()
            : bytes.size() >= 4 && DecodeA64(LoadUnaligned<uint32_t>(bytes.data()), 0).kind !=
                                       Instruction::Kind::kPlain;
    AddTo(fits ? fit.fitting : fit.misfit, count);
  }
  return fit;
}

void RequireRightCode(const Section& section, Fit fit, BinaryFinder& finder) {
  constexpr double kMostMisfitShare = 0.1;
  const double share = fit.misfit / (1.0 * fit.misfit + fit.fitting);
  if (fit.misfit < kFewMisfits || share <= kMostMisfitShare || LooksPatched(section, share)) return;
  const SectionLabel& label = section.label;
  const auto file = label.kind == AddressKind::kRaw ? nullptr : finder.Find(label.name()).code;
  throw Error(
      "wrong code for {}: {:.0f}% of its trace does not fit {}. Use the very code that ran, {}or "
      "leave it out with --binary",
      Describe(label), 100 * share, file ? file->path() : "the memory image",
      label.role != Role::kUser ? "record its patches with `perf record --kcore`, " : "");
}

void RequireRightCode(const BranchList& decoded, BinaryFinder& finder) {
  for (const Section& section : decoded.sections())
    RequireRightCode(section, Fit::OfPaths(section), finder);
}

}  // namespace etmprof

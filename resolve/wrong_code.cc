#include "resolve/wrong_code.h"

#include "binary/instruction.h"
#include "io/error.h"

namespace etmprof {

Counts<Branch> TakenBranches(const Section& section) {
  Counts<Branch> branches = section.branches;
  for (const auto& [branch, count] : section.sampled) {
    if (branch.is_taken) branches.Add({branch.from, branch.to}, count);
  }
  return branches;
}

Fit Fit::OfPaths(const Section& section) {
  // Nearly any atoms lead to one of a module's calls to the kernel, so those paths prove nothing.
  const uint64_t unproven = section.label.role == Role::kUser ? 0 : section.losses[Loss::kLeftCode];
  return {section.fitting_paths - std::min(section.fitting_paths, unproven),
          section.losses[Loss::kMismatch]};
}

Fit Fit::OfBranches(const Section& section, const ElfFile& file) {
  const Code code = file.CodeByOffset();
  Fit fit{0, section.losses[Loss::kMismatch]};
  for (const auto& [branch, count] : TakenBranches(section)) {
    if (!Branch::IsAddress(branch.from) || !Branch::IsAddress(branch.to)) continue;
    const Bytes bytes = code.From(branch.from);
    const bool fits =
        file.machine() != Machine::kAarch64
            ? !bytes.empty()
            : bytes.size() >= 4 && DecodeA64(LoadUnaligned<uint32_t>(bytes.data()), 0).kind !=
                                       Instruction::Kind::kPlain;
    AddTo(fits ? fit.fitting : fit.mismatch, count);
  }
  return fit;
}

void RequireRightCode(const SectionLabel& label, Fit fit, double most_mismatches,
                      BinaryFinder& finder) {
  constexpr uint64_t kFewMismatches = 8;
  const double share = fit.mismatch / (1.0 * fit.mismatch + fit.fitting);
  if (fit.mismatch < kFewMismatches || share <= most_mismatches) return;
  const auto file = label.kind == AddressKind::kRaw ? nullptr : finder.Find(label.name()).code;
  throw Error(
      "wrong code for {}: {:.0f}% of its trace does not fit {}. Use the very code that ran, {}or "
      "leave it out with --binary",
      Describe(label), 100 * share, file ? file->path() : "the memory image",
      label.role != Role::kUser ? "record its patches with `perf record --kcore`, " : "");
}

void RequireRightCode(const SectionLabel& label, Fit fit, BinaryFinder& finder) {
  RequireRightCode(label, fit,
                   label.role == Role::kUser ? kMostMismatches : kMostMismatchesWithoutPatches,
                   finder);
}

void RequireRightCode(const BranchList& decoded, BinaryFinder& finder) {
  for (const Section& section : decoded.sections())
    RequireRightCode(section.label, Fit::OfPaths(section), finder);
}

}  // namespace etmprof

#include "resolve/resolve.h"

#include "io/error.h"
#include "resolve/file_offsets.h"
#include "resolve/moved_code.h"
#include "resolve/waits.h"
#include "resolve/walker.h"
#include "resolve/wrong_code.h"

namespace etmprof {
namespace {

bool IsResolved(const Section& section) {
  return section.label.kind == AddressKind::kRaw ||
         (section.label.kind == AddressKind::kFileOffset && section.paths.empty() &&
          !section.IsOnlySampled());
}

}  // namespace

std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label) {
  // A module's paths are resolved afterwards, once they are at the addresses that it is linked for.
  if (label.kind == AddressKind::kModuleOffset) return std::nullopt;
  const Binary& binary = finder.Find(label.name());
  if (!binary.code) return std::nullopt;
  if (label.kind == AddressKind::kFileOffset) return binary.code->CodeByOffset();
  const auto base = KernelBase(label, binary);
  return base ? std::optional(binary.code->CodeByAddress(*base)) : std::nullopt;
}

void ResolvePaths(Section& section, const Code& code, Machine machine) {
  BlockGraphs graphs(code);
  Walkers walkers(graphs, section);
  const Counts<Path> paths = std::exchange(section.paths, {});
  for (const auto& [path, count] : paths.Unsettled())
    walkers.Walk(path, SettingsOn(machine, path), count);
  walkers.Finish();
}

std::unique_ptr<PathBacklog> Resolver::Borrow(const SectionLabel& label, const ElfFile& file) {
  if (!may_keep_back_ || label.role != Role::kUser) return nullptr;
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = idle_.try_emplace(label);
  if (is_new) return nullptr;
  if (entry->second.empty()) return std::make_unique<PathBacklog>(file);
  std::unique_ptr<PathBacklog> backlog = std::move(entry->second.back());
  entry->second.pop_back();
  idle_weight_ -= backlog->weight();
  return backlog;
}

void Resolver::GiveBack(Borrowed borrowed) {
  constexpr size_t kMostWeight = 64 << 20;
  const std::scoped_lock lock(mutex_);
  for (auto& [label, backlog] : borrowed) {
    idle_weight_ += backlog->weight();
    idle_[label].push_back(std::move(backlog));
  }
  if (idle_weight_ > kMostWeight) FinishIdle();
}

void Resolver::FinishIdle() {
  for (const auto& [label, backlogs] : std::exchange(idle_, {})) {
    for (const auto& backlog : backlogs) {
      if (Section section = backlog->Finish(); !section.IsEmpty())
        finished_.Add(std::move(section));
    }
  }
  idle_weight_ = 0;
}

BranchList Resolver::TakeBacklog() {
  FinishIdle();
  return std::move(finished_);
}

bool Resolver::LeavesWaitsOpen(const Section& section, const ElfFile& file) {
  if (std::ranges::none_of(section.paths.Unsettled(), [](const auto& row) {
        return row.first.settings.instruction_set == InstructionSet::kUnmarked;
      }))
    return false;
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = has_waits_.try_emplace(&file);
  if (is_new) known->second = HasWaits(file);
  return known->second;
}

void Resolver::ResolveIfFound(Section& section, Options options, Borrowed& borrowed) {
  const Binary& binary = finder_.Find(section.label.name());
  if (!binary.code) return;
  const bool had_paths = !section.paths.empty();
  const Fit earlier = Fit::OfPaths(section);
  UndoMoveOfCode(section, *binary.code);
  if (!ConvertToFileOffsets(section, binary)) return;
  const auto require_right_code = [&](Fit fit) {
    if (!options.trusts_build_ids || section.label.build_id.empty())
      RequireRightCode(section.label, fit, finder_);
  };
  if (section.IsOnlySampled()) require_right_code(Fit::OfBranches(section, *binary.code));
  if (!had_paths) return;
  if (LeavesWaitsOpen(section, *binary.code)) SettleWaits(section, *binary.code, warn_);
  if (auto backlog = options.is_summed_at_once ? Borrow(section.label, *binary.code) : nullptr) {
    Fit fit = backlog->Offer(std::exchange(section.paths, {}));
    AddTo(fit.mismatch, (Fit::OfPaths(section) - earlier).mismatch);  // They start in no code.
    borrowed.emplace_back(section.label, std::move(backlog));
    return require_right_code(fit);
  }
  ResolvePaths(section, binary.code->CodeByOffset(), binary.code->machine());
  // What was resolved earlier, with the right file, must not hide a wrong one now.
  require_right_code(Fit::OfPaths(section) - earlier);
}

BranchList Resolver::Resolve(BranchList list, Options options) {
  Borrowed borrowed;
  try {
    for (Section& section : list.TakeSections()) {
      if (!IsResolved(section)) ResolveIfFound(section, options, borrowed);
      list.Add(std::move(section));
    }
  } catch (const Error&) {
    GiveBack(std::move(borrowed));  // They hold other inputs' counts.
    throw;
  }
  for (const auto& [label, backlog] : borrowed) backlog->Accept(label);
  GiveBack(std::move(borrowed));
  return list;
}

}  // namespace etmprof

#include "resolve/kernel/patched_graph.h"

#include <algorithm>

namespace etmprof {
namespace {

using enum Instruction::Kind;
using Way = PatchedGraph::Exit::Way;

// What ftrace_caller may call: the one tracer that is on, or the function that calls several.
constexpr auto kTracers = std::to_array<std::string_view>(
    {"arch_ftrace_ops_list_func", "ftrace_ops_list_func", "ftrace_ops_no_ops",
     "ftrace_ops_assist_func", "function_trace_call", "function_stack_trace_call",
     "function_no_repeats_trace_call", "function_stack_no_repeats_trace_call", "ftrace_graph_func",
     "function_profile_call", "stack_trace_call", "irqsoff_tracer_call", "wakeup_tracer_call",
     "perf_ftrace_function_call"});

Operation CallTo(std::string_view function, bool is_call = true) {
  return {{.kind = kDirect, .is_call = is_call}, function};
}

}  // namespace

PatchedGraph::PatchedGraph(std::vector<const KernelFile*> files, std::optional<uint32_t> kernel)
    : files_(std::move(files)), kernel_(kernel) {
  for (uint32_t binary = 0; binary < files_.size(); ++binary) {
    for (const uint64_t site : file(binary).veneer_sites) open_sites_.insert({binary, site});
  }
  if (!kernel) return;
  tracer_call_ = file(*kernel).OffsetOf("ftrace_call");
  graph_call_ = file(*kernel).OffsetOf("ftrace_graph_call");
  for (const auto& site : {tracer_call_, graph_call_}) {
    if (site) open_sites_.insert({*kernel, *site});
  }
}

void PatchedGraph::NotePathStart(KernelPlace start) {
  const KernelPlace site{start.binary, start.offset - 4};
  if (!tracer_call_ || !file(site.binary).IsTracingSite(site.offset) ||
      !open_sites_.insert(site).second)
    return;
  blocks_.clear();
  exits_.clear();
  numbers_.clear();
}

uint32_t PatchedGraph::SettingOf(Kind kind, uint32_t number, uint32_t binary,
                                 const Reference& subject) {
  return settings_.emplace(std::tuple(kind, number, binary, subject), settings_.size())
      .first->second;
}

// A module knows the kernel's keys by name, and the kernel by address.
uint32_t PatchedGraph::SettingOf(uint32_t binary, const Switch& when) {
  Reference subject = when.subject;
  if (subject == Reference() || !subject.import.empty()) binary = kernel_.value_or(kNone);
  if (kernel_ && !subject.import.empty()) {
    const auto& symbols = file(*kernel_).symbols;
    if (const auto found = symbols.find(subject.import); found != symbols.end())
      subject = {.value = found->second.value + subject.value};
  }
  return SettingOf(Kind::kSwitch, when.feature, binary, subject);
}

// The kernel's symbol comes first, since the loader refuses a module that exports one of its names.
std::optional<KernelPlace> PatchedGraph::FindImport(uint32_t importer,
                                                    std::string_view name) const {
  if (kernel_ && (importer == kernel_ || file(*kernel_).globals.contains(name))) {
    const auto offset = file(*kernel_).OffsetOf(name);
    return offset ? std::optional(KernelPlace{*kernel_, *offset}) : std::nullopt;
  }
  std::optional<KernelPlace> found;
  for (uint32_t binary = 0; binary < files_.size(); ++binary) {
    const auto offset =
        file(binary).globals.contains(name) ? file(binary).OffsetOf(name) : std::nullopt;
    if (!offset) continue;
    if (found) return std::nullopt;  // Two builds of one module.
    found = {binary, *offset};
  }
  return found;
}

// What ftrace may write at an open site, besides what the file has.
std::vector<Operation> PatchedGraph::RuntimeOperations(KernelPlace place) const {
  std::vector<Operation> operations;
  if (place.binary == kernel_ && place.offset == tracer_call_) {
    for (const std::string_view tracer : kTracers) operations.push_back(CallTo(tracer));
  } else if (place.binary == kernel_ && place.offset == graph_call_) {
    operations = {CallTo("ftrace_graph_caller", false)};
  } else {
    operations = {CallTo("ftrace_caller"), CallTo("ftrace_regs_caller")};
  }
  std::set<uint64_t> targets;  // Some of the names are aliases.
  std::erase_if(operations, [&](const Operation& operation) {
    const auto target = file(*kernel_).OffsetOf(operation.import);
    return !target || !targets.insert(*target).second;
  });
  return operations;
}

void PatchedGraph::AddExit(KernelPlace place, const Operation& operation, Choices needs) {
  Exit exit{.instruction = operation.instruction,
            .target = {place.binary, operation.instruction.target},
            .needs = std::move(needs),
            .block = static_cast<uint32_t>(blocks_.size())};
  if (!operation.import.empty()) {
    const auto target = FindImport(place.binary, operation.import);
    exit.target = target.value_or(exit.target);
    if (!target) exit.way = Way::kNowhere;
  } else if (exit.instruction.kind == kDirect &&
             file(place.binary).code.From(exit.target.offset).empty()) {
    exit.way = Way::kNowhere;
  }
  if (exit.target.binary != place.binary) {
    // The loader uses the PLT for a callee that is more than 128 MiB away.
    const uint32_t is_far = SettingOf(Kind::kPlt, exit.target.binary, place.binary, {});
    Exit& far = exits_.emplace_back(exit);
    far.way = Way::kThroughPlt;
    far.needs.push_back({is_far, 1});
    exit.needs.push_back({is_far, 0});
  }
  exits_.push_back(std::move(exit));
}

void PatchedGraph::AddExits(KernelPlace place) {
  const KernelFile& own = file(place.binary);
  Choices unpatched;
  const auto [first, end] = own.patches.equal_range(place.offset);
  for (auto entry = std::make_reverse_iterator(end); entry.base() != first; ++entry) {
    const Patch& patch = entry->second;
    const uint32_t setting = SettingOf(place.binary, patch.when);
    Choices needs = unpatched;
    needs.push_back({setting, patch.is_on});
    AddExit(place, patch.operation, std::move(needs));
    unpatched.push_back({setting, !patch.is_on});
  }
  if (open_sites_.contains(place)) {
    const uint32_t setting = SettingOf(Kind::kSite, 0, place.binary, {.value = place.offset});
    uint8_t value = 0;
    if (own.veneer_sites.contains(place.offset)) {
      AddExit(place, {}, {{setting, ++value}});
      exits_.back().way = Way::kThroughVeneer;
    } else {
      for (const Operation& operation : RuntimeOperations(place))
        AddExit(place, operation, {{setting, ++value}});
    }
    unpatched.push_back({setting, 0});
  }
  AddExit(place, own.OperationAt(place.offset), std::move(unpatched));
}

uint32_t PatchedGraph::BlockAt(KernelPlace start) {
  const auto [known, is_new] = numbers_.try_emplace(start, blocks_.size());
  if (!is_new) return known->second;
  const KernelFile& own = file(start.binary);
  const auto patch = own.patches.lower_bound(start.offset);
  const auto site = open_sites_.lower_bound(start);
  const uint64_t next_choice = std::min(
      patch == own.patches.end() ? UINT64_MAX : patch->first,
      site == open_sites_.end() || site->binary != start.binary ? UINT64_MAX : site->offset);

  Block block{start, start.offset, static_cast<uint32_t>(exits_.size()), 0};
  for (Bytes code = own.code.From(start.offset); code.size() >= 4 && !block.exits;
       code = code.subspan(4), block.end += 4) {
    const uint32_t opcode = LoadUnaligned<uint32_t>(code.data());
    if (block.end != next_choice && (!MayMakeAtom(opcode) || DecodeA64(opcode, 0).kind == kPlain))
      continue;
    AddExits({start.binary, block.end});
    block.exits = exits_.size() - block.first_exit;
  }
  blocks_.push_back(block);
  return blocks_.size() - 1;
}

uint32_t PatchedGraph::EndOf(uint32_t index, bool taken) {
  if (const uint32_t known = exits_[index].ends[taken]; known != kNone) return known;
  const Block& from = blocks_[exits_[index].block];
  const uint32_t end =
      BlockAt(taken ? exits_[index].target : KernelPlace{from.start.binary, from.end});
  return exits_[index].ends[taken] = end;
}

}  // namespace etmprof

#include "calls/path_interpreter.h"

#include "resolve/path_fit.h"

namespace etmprof {

using enum Instruction::Kind;
using Exit = PathEffect::Exit;

PathInterpreter::PathInterpreter(const Journal& journal, BinaryFinder& finder,
                                 const KernelReadings& kernel)
    : finder_(finder), kernel_(kernel), files_(1) {
  for (const auto& [number, label] : journal.binaries()) {
    while (files_.size() <= number) files_.emplace_back();
    File& file = files_[number];
    file.name = label.name();
    file.may_be_found = label.role == Role::kUser && label.kind == AddressKind::kFileOffset &&
                        journal.HasTraceIn(number);
    const auto source = kernel.sources.find(label.path);
    if (label.role != Role::kUser && source != kernel.sources.end())
      file.readings = &source->second;
  }
  first_kernel_file_ = files_.size();
  for (const BinaryName& name : kernel.names) {
    files_.emplace_back().name = name;
    files_.back().may_be_found = true;
  }
}

PathInterpreter::File& PathInterpreter::FileOf(uint32_t binary) {
  File& file = files_[binary];
  if (!std::exchange(file.may_be_found, false)) return file;
  const Binary& found = finder_.Find(file.name);
  if (!found.code) return file;
  if (file.name.build_id.empty()) file.name.build_id = found.code->build_id();
  file.machine = found.code->machine();
  file.functions = std::make_unique<FunctionMap>(found);
  file.graphs.emplace(found.code->CodeByOffset());
  return file;
}

CodeAddress PathInterpreter::Placed(CodeAddress place) {
  const KernelReadings::Source* source = files_[place.binary].readings;
  const auto offset = source ? source->placement(place.address) : std::nullopt;
  return offset ? CodeAddress{first_kernel_file_ + source->binary, *offset} : place;
}

uint32_t PathInterpreter::NumberOf(const Caller& caller) {
  return callers_.Find(caller, [&] { return Entry<Caller>{caller}; });
}

uint32_t PathInterpreter::RangeSite(uint32_t binary, uint64_t first, uint64_t last,
                                    uint32_t instructions) {
  const Site site{binary, false, first, last, instructions};
  return sites_.Find(site, [&] { return Entry<Site>{site}; });
}

uint32_t PathInterpreter::EntrySite(CodeAddress from, CodeAddress to) {
  if (!FunctionsOf(to.binary)) return PathEffect::kNone;
  const Site site{to.binary, true, from.binary == to.binary ? from.address : Branch::kOutside,
                  to.address};
  return sites_.Find(site, [&] { return Entry<Site>{site}; });
}

PathEffect::BlockRun PathInterpreter::RunOf(uint32_t range, const Instruction& exit, bool taken,
                                            std::optional<CodeAddress> target) {
  PathEffect::BlockRun run{.range = range};
  const CodeAddress last{site(range).binary, site(range).second};
  if (!taken) return run;
  if (exit.is_call)
    run.caller =
        NumberOf({{Frame::Kind::kCall, last.binary, last.address}, last.address + exit.size});
  FunctionMap* functions = target ? FunctionsOf(target->binary) : nullptr;
  if (functions && (exit.is_call || functions->TargetAt(target->address).is_entry ||
                    functions->IsInStub(target->address)))
    run.entry = EntrySite(last, *target);
  return run;
}

void PathInterpreter::Learn(Edge& edge, const PathEffect::BlockRun& run) {
  edge.run = run;
  edge.changes_function = run.caller != PathEffect::kNone;
  if (edge.changes_function || run.entry == PathEffect::kNone) return;
  const Site& jump = site(run.entry);
  edge.changes_function = !FunctionsOf(jump.binary)->AreInOneFunction(jump.first, jump.second);
}

// A loop's turns add up in one run, as far as the next call or tail call.
inline void PathInterpreter::Take(Edge& edge) {
  if (edge.segment == segment_) {
    ++effect_.runs[edge.index].times;
    return;
  }
  edge.segment = segment_;
  edge.index = effect_.runs.size();
  effect_.runs.push_back(edge.run);
  segment_ += edge.changes_function;
}

void PathInterpreter::EndWithBranch(CodeAddress from, const Instruction& branch, const Path& path) {
  if (path.ending == Ending::kGap) return;
  effect_.from = from;
  File& file = FileOf(from.binary);
  FunctionMap* const target = FunctionsOf(effect_.to.binary);
  // AArch32 has many ways to return, and only where it leads tells one.
  const bool is_return = file.machine == Machine::kAarch64
                             ? file.functions->IsReturn(from.address)
                             : !file.functions->IsInStub(from.address) &&
                                   (!target || target->TargetAt(effect_.to.address).call);
  effect_.exit = branch.kind == kExceptionReturn ? Exit::kExceptionReturn
                 : branch.is_call                ? Exit::kOnward
                 : is_return                     ? Exit::kReturn
                                                 : Exit::kJump;
  const bool is_tail_call =
      effect_.exit == Exit::kJump && target && target->TargetAt(effect_.to.address).is_entry;
  if (branch.is_call || is_tail_call) effect_.entry = EntrySite(from, effect_.to);
}

bool PathInterpreter::FollowUserPath(uint32_t binary, const Path& path) {
  File& file = files_[binary];
  BlockGraph& graph = file.graphs->For(path.settings);
  std::vector<Edge>& edges = file.edges[BlockGraph::Slot(path.settings)];
  uint32_t reached = FirstBlockOf(path, graph);
  uint32_t atom = 0, number = 0;
  for (; atom < path.atoms.size() && BlockGraph::IsBlock(reached); ++atom) {
    number = BlockGraph::EdgeOf(reached, path.atoms[atom]);
    reached = graph.EndOf(number);
    if (number >= edges.size()) edges.resize(2 * graph.size() + 256);
    Edge& edge = edges[number];
    if (edge.run.range == PathEffect::kNone) [[unlikely]] {
      const Block block = graph.BlockOf(number / 2);
      const bool has_target = block.exit.kind == kDirect && BlockGraph::IsBlock(reached);
      Learn(edge, RunOf(RangeSite(binary, block.first(), block.last, block.instructions),
                        block.exit, number % 2 || block.IsTakenEitherWay(),
                        has_target ? std::optional(CodeAddress{binary, block.exit.target & ~1ULL})
                                   : std::nullopt));
    }
    Take(edge);
  }
  const auto [kind, part] = FitOf(path, graph, reached, atom);
  if (kind == PathFit::kIndirectBranch || kind == PathFit::kExceptionReturn) {
    const Block block = graph.BlockOf(number / 2);
    EndWithBranch({binary, block.last}, block.exit, path);
  }
  if (kind == PathFit::kAtBlock || kind == PathFit::kInBlock) effect_.exit = Exit::kOnward;
  if (kind == PathFit::kInBlock)
    effect_.runs.push_back({RangeSite(binary, part.first(), part.last, part.instructions)});
  return kind != PathFit::kMismatch;
}

bool PathInterpreter::FollowKernelPath(const KernelReadings::Source& source, const Path& path) {
  const auto found = source.ways.find(path);
  if (found == source.ways.end()) return false;
  const KernelReadings::Way& way = found->second;
  const PatchedGraph& graph = *kernel_.graph;
  const auto address_of = [&](KernelPlace place) {
    return CodeAddress{first_kernel_file_ + place.binary, place.offset};
  };
  kernel_edges_.resize(2 * graph.exits());
  for (const uint32_t number : way.edges) {
    Edge& edge = kernel_edges_[number];
    if (edge.run.range == PathEffect::kNone) {
      const PatchedGraph::Exit& exit = graph.exit(number / 2);
      const PatchedGraph::Block& block = graph.block(exit.block);
      const bool has_target =
          exit.instruction.kind == kDirect && exit.way == PatchedGraph::Exit::Way::kAsWritten;
      const CodeAddress first = address_of(block.start);
      const uint32_t range =
          RangeSite(first.binary, first.address, block.end - 4, (block.end - first.address) / 4);
      Learn(edge, RunOf(range, exit.instruction, number % 2,
                        has_target ? std::optional(address_of(exit.target)) : std::nullopt));
    }
    Take(edge);
  }
  if (way.instructions_of_last) {
    const CodeAddress first = address_of(graph.block(way.last).start);
    effect_.runs.push_back(
        {RangeSite(first.binary, first.address, first.address + 4 * (way.instructions_of_last - 1),
                   way.instructions_of_last)});
  }
  effect_.is_counted = way.is_only;
  if (way.finish == Reading::Finish::kLeftCode || path.ending == Ending::kGap) return true;
  effect_.exit = Exit::kOnward;
  if (way.finish == Reading::Finish::kInBlock) return true;
  const PatchedGraph::Exit& exit = graph.exit(way.edges.back() / 2);
  const PatchedGraph::Block& block = graph.block(exit.block);
  if (exit.instruction.kind == kDirect) {  // By way of a module's PLT.
    effect_.entry = EntrySite(address_of(block.start), effect_.to);
  } else {
    EndWithBranch({address_of(block.start).binary, block.end - 4}, exit.instruction, path);
  }
  return true;
}

const PathEffect& PathInterpreter::EffectOf(const TraceElement& element) {
  ++segment_;
  effect_.runs.clear();
  effect_.exit = Exit::kLost;
  effect_.entry = PathEffect::kNone;
  effect_.is_counted = true;
  effect_.from = {element.binary, element.path.start};
  effect_.to = Placed(element.to);
  const File& file = FileOf(element.binary);
  const Path& path = element.path;
  if (element.kind != TraceElement::Kind::kPath) {
    if (element.kind == TraceElement::Kind::kStop) effect_.exit = Exit::kStop;
  } else if (path.atoms.empty() && path.ending != Ending::kException) {  // A sync point.
    if (effect_.from == element.to) effect_.exit = Exit::kOnward;
  } else if (file.readings || file.functions) {
    if (file.readings ? FollowKernelPath(*file.readings, path)
                      : FollowUserPath(element.binary, path))
      return effect_;
    effect_.runs.clear();
    effect_.exit = Exit::kLost;
  } else if (path.ending != Ending::kGap) {
    effect_.exit = Exit::kFromMissing;
    if (path.ending != Ending::kException) effect_.entry = EntrySite(effect_.from, effect_.to);
  }
  return effect_;
}

}  // namespace etmprof

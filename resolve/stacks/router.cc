#include "resolve/stacks/router.h"

namespace etmprof {

using enum Instruction::Kind;
using Exit = Route::Exit;

Router::Router(const Journal& journal, BinaryFinder& finder, const KernelReadings& kernel)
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

Router::File& Router::FileOf(uint32_t binary) {
  File& file = files_[binary];
  if (!std::exchange(file.may_be_found, false)) return file;
  const Binary& found = finder_.Find(file.name);
  if (!found.code) return file;
  if (file.name.build_id.empty()) file.name.build_id = found.code->build_id();
  file.machine = found.code->machine();
  file.outline = std::make_unique<Outline>(found);
  file.graphs.emplace(found.code->CodeByOffset());
  return file;
}

Spot Router::Placed(Spot spot) {
  const KernelReadings::Source* source = files_[spot.binary].readings;
  const auto offset = source ? source->placement(spot.address) : std::nullopt;
  return offset ? Spot{first_kernel_file_ + source->binary, *offset} : spot;
}

uint32_t Router::NumberOf(const Caller& caller) {
  return callers_.Find(caller, [&] { return Entry<Caller>{caller}; });
}

uint32_t Router::RangeRow(uint32_t binary, uint64_t first, uint64_t last) {
  const Row row{binary, false, first, last};
  return rows_.Find(row, [&] { return Entry<Row>{row}; });
}

uint32_t Router::EntryRow(Spot from, Spot to) {
  if (!OutlineOf(to.binary)) return Route::kNone;
  const Row row{to.binary, true, from.binary == to.binary ? from.address : Branch::kOutside,
                to.address};
  return rows_.Find(row, [&] { return Entry<Row>{row}; });
}

Route::Leg Router::LegOf(Spot first, uint64_t last, const Instruction& exit, bool taken,
                         std::optional<Spot> target) {
  Route::Leg leg{.range = RangeRow(first.binary, first.address, last)};
  if (!taken) return leg;
  if (exit.is_call)
    leg.caller = NumberOf({{Frame::Kind::kCall, first.binary, last}, last + exit.size});
  Outline* outline = target ? OutlineOf(target->binary) : nullptr;
  if (outline && (exit.is_call || outline->TargetAt(target->address).is_entry ||
                  outline->IsInStub(target->address)))
    leg.entry = EntryRow({first.binary, last}, *target);
  return leg;
}

// A loop's turns add up in one leg, as far as the next call.
inline void Router::Take(Edge& edge) {
  if (edge.stretch == stretch_) {
    ++route_.legs[edge.index].times;
    return;
  }
  edge.stretch = stretch_;
  edge.index = route_.legs.size();
  route_.legs.push_back(edge.leg);
  stretch_ += edge.leg.caller != Route::kNone;
}

void Router::EndWithBranch(Spot from, const Instruction& branch, const Path& path) {
  if (path.ending == Ending::kGap) return;
  route_.from = from;
  File& file = FileOf(from.binary);
  Outline* const target = OutlineOf(route_.to.binary);
  // AArch32 has many ways to return, and only where it leads tells one.
  const bool is_return = file.machine == Machine::kAarch64
                             ? file.outline->IsReturn(from.address)
                             : !file.outline->IsInStub(from.address) &&
                                   (!target || target->TargetAt(route_.to.address).call);
  route_.exit = branch.kind == kExceptionReturn ? Exit::kExceptionReturn
                : branch.is_call                ? Exit::kOnward
                : is_return                     ? Exit::kReturn
                                                : Exit::kJump;
  const bool is_tail_call =
      route_.exit == Exit::kJump && target && target->TargetAt(route_.to.address).is_entry;
  if (branch.is_call || is_tail_call) route_.entry = EntryRow(from, route_.to);
}

bool Router::FollowUserPath(uint32_t binary, const Path& path) {
  File& file = files_[binary];
  BlockGraph& graph = file.graphs->For(path.settings);
  std::vector<Edge>& edges = file.edges[BlockGraph::Slot(path.settings)];
  uint32_t reached =
      graph.IndexOf(path.start | (path.settings.instruction_set == InstructionSet::kT32));
  uint32_t atom = 0, number = 0;
  for (; atom < path.atoms.size() && BlockGraph::IsBlock(reached); ++atom) {
    number = BlockGraph::EdgeOf(reached, path.atoms[atom]);
    reached = graph.EndOf(number);
    if (number >= edges.size()) edges.resize(2 * graph.size() + 256);
    Edge& edge = edges[number];
    if (edge.leg.range == Route::kNone) [[unlikely]] {
      const Block block = graph.BlockOf(number / 2);
      const bool has_target = block.exit.kind == kDirect && BlockGraph::IsBlock(reached);
      edge.leg = LegOf(
          {binary, block.first()}, block.last, block.exit, number % 2 || block.IsTakenEitherWay(),
          has_target ? std::optional(Spot{binary, block.exit.target & ~1ULL}) : std::nullopt);
    }
    Take(edge);
  }
  if (BlockGraph::IsBlock(reached)) return EndInBlock(binary, graph, reached, path);
  if (reached == BlockGraph::kOutsideCode) return true;
  if (reached == BlockGraph::kImpossible || atom < path.atoms.size() ||
      path.ending == Ending::kException)
    return false;
  const Block block = graph.BlockOf(number / 2);
  EndWithBranch({binary, block.last}, block.exit, path);
  return true;
}

bool Router::EndInBlock(uint32_t binary, const BlockGraph& graph, uint32_t index,
                        const Path& path) {
  if (path.ending == Ending::kGap) return true;
  if (path.ending == Ending::kOutside) return false;
  route_.exit = Exit::kOnward;
  const Block block = graph.BlockOf(index);
  if (path.next == block.first()) return true;
  if (path.ending == Ending::kAddress) return false;
  const Block part = graph.Decode(block.start, path.next);
  if (!part.instructions || part.exit.kind != kPlain || part.last + part.exit.size != path.next)
    return false;
  route_.legs.push_back({RangeRow(binary, part.first(), part.last)});
  return true;
}

bool Router::FollowKernelPath(const KernelReadings::Source& source, const Path& path) {
  const auto found = source.ways.find(path);
  if (found == source.ways.end()) return false;
  const KernelReadings::Way& way = found->second;
  const PatchedGraph& graph = *kernel_.graph;
  const auto spot_of = [&](KernelPlace place) {
    return Spot{first_kernel_file_ + place.binary, place.offset};
  };
  kernel_edges_.resize(2 * graph.exits());
  for (const uint32_t number : way.edges) {
    Edge& edge = kernel_edges_[number];
    if (edge.leg.range == Route::kNone) {
      const PatchedGraph::Exit& exit = graph.exit(number / 2);
      const PatchedGraph::Block& block = graph.block(exit.block);
      const bool has_target =
          exit.instruction.kind == kDirect && exit.way == PatchedGraph::Exit::Way::kAsWritten;
      edge.leg = LegOf(spot_of(block.start), block.end - 4, exit.instruction, number % 2,
                       has_target ? std::optional(spot_of(exit.target)) : std::nullopt);
    }
    Take(edge);
  }
  if (way.instructions_of_last) {
    const Spot first = spot_of(graph.block(way.last).start);
    route_.legs.push_back({RangeRow(first.binary, first.address,
                                    first.address + 4 * (way.instructions_of_last - 1))});
  }
  route_.is_counted = way.is_only;
  if (way.finish == Reading::Finish::kLeftCode || path.ending == Ending::kGap) return true;
  route_.exit = Exit::kOnward;
  if (way.finish == Reading::Finish::kInBlock) return true;
  const PatchedGraph::Exit& exit = graph.exit(way.edges.back() / 2);
  const PatchedGraph::Block& block = graph.block(exit.block);
  if (exit.instruction.kind == kDirect) {  // By way of a module's PLT.
    route_.entry = EntryRow(spot_of(block.start), route_.to);
  } else {
    EndWithBranch({spot_of(block.start).binary, block.end - 4}, exit.instruction, path);
  }
  return true;
}

const Route& Router::RouteOf(const Passage& passage) {
  ++stretch_;
  route_.legs.clear();
  route_.exit = Exit::kLost;
  route_.entry = Route::kNone;
  route_.is_counted = true;
  route_.from = {passage.binary, passage.path.start};
  route_.to = Placed(passage.to);
  const File& file = FileOf(passage.binary);
  const Path& path = passage.path;
  if (passage.kind != Passage::Kind::kPath) {
    if (passage.kind == Passage::Kind::kStop) route_.exit = Exit::kStop;
  } else if (path.atoms.empty() && path.ending == Ending::kAddress) {  // A sync point.
    if (route_.from == passage.to) route_.exit = Exit::kOnward;
  } else if (file.readings || file.outline) {
    if (file.readings ? FollowKernelPath(*file.readings, path)
                      : FollowUserPath(passage.binary, path))
      return route_;
    route_.legs.clear();
    route_.exit = Exit::kLost;
  } else if (path.ending != Ending::kGap) {
    route_.exit = Exit::kFromMissing;
    if (path.ending != Ending::kException) route_.entry = EntryRow(route_.from, route_.to);
  }
  return route_;
}

}  // namespace etmprof

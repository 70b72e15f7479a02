#include "branchlist/stored_contexts.h"

#include <fmt/format.h>

#include "branchlist/tables.h"
#include "io/printable.h"
#include "proto/branch_list.pb.h"

namespace etmprof {
namespace {

constexpr const char* kNoTree = "its calling contexts are no tree";

void RequireSameLength(const auto& first, const auto&... others) {
  RequireIntact(((others.size() == first.size()) && ...), "its columns differ in length");
}

void LoadNodes(const proto::Contexts& in, Contexts& contexts) {
  RequireFewBinaries(in.binaries_size());
  for (const proto::Contexts::Binary& binary : in.binaries()) {
    RequireIntact(binary.role() >= proto::USER && binary.role() <= proto::MODULE,
                  "a caller has an unknown role");
    RequireBuildId(binary.build_id());
    contexts.AddBinary(
        {binary.path(), binary.build_id(), static_cast<Role>(binary.role() - proto::USER)});
  }
  RequireSameLength(in.parent_delta(), in.kind(), in.binary(), in.offset());
  uint32_t parent = 0;
  for (int i = 0; i < in.kind_size(); ++i) {
    parent += in.parent_delta(i);
    RequireIntact(parent < i + Contexts::kRoots && proto::Contexts::FrameKind_IsValid(in.kind(i)) &&
                      (in.kind(i) == proto::Contexts::COLD ||
                       in.binary(i) < static_cast<uint32_t>(in.binaries_size())),
                  kNoTree);
    contexts.AddNode(parent, {static_cast<Frame::Kind>(in.kind(i)), in.binary(i), in.offset(i)});
  }
}

std::string FrameText(const Frame& frame, std::span<const BinaryName> binaries) {
  if (frame.kind == Frame::Kind::kCold) return "cold frames";
  const std::string path = Printable(binaries[frame.binary].path);
  if (frame.kind == Frame::Kind::kMissing)
    return "missing code of " + (path.empty() ? "no file" : path);
  return fmt::format("{} at {:x} of {}", frame.kind == Frame::Kind::kCall ? "call" : "interrupt",
                     frame.offset, path);
}

}  // namespace

void StoreContexts(const Contexts& contexts, proto::Contexts& out) {
  for (const BinaryName& name : contexts.binaries()) {
    proto::Contexts::Binary& binary = *out.add_binaries();
    binary.set_path(name.path);
    binary.set_build_id(name.build_id);
    binary.set_role(static_cast<proto::Role>(proto::USER + static_cast<int>(name.role)));
  }
  uint32_t node = 0;
  for (const auto& [parent, frame] : contexts.nodes().subspan(Contexts::kRoots)) {
    out.add_parent_delta(parent - std::exchange(node, parent));
    out.add_kind(static_cast<proto::Contexts::FrameKind>(frame.kind));
    out.add_binary(frame.binary);
    out.add_offset(frame.offset);
  }
  InContext<Range> last_range{};
  for (const auto& [at, count] : contexts.ranges()) {
    out.add_range_node_delta(at.node - last_range.node);
    out.mutable_ranges()->add_first_delta(at.key.first - last_range.key.first);
    out.mutable_ranges()->add_length(at.key.last - at.key.first);
    out.mutable_ranges()->add_count(count);
    last_range = at;
  }
  InContext<Branch> last_call{};
  for (const auto& [at, count] : contexts.calls()) {
    out.add_call_node_delta(at.node - last_call.node);
    out.mutable_calls()->add_from_delta(at.key.from - last_call.key.from);
    out.mutable_calls()->add_distance(static_cast<int64_t>(at.key.to - at.key.from));
    out.mutable_calls()->add_count(count);
    last_call = at;
  }
}

Contexts LoadContexts(const proto::Contexts& in) {
  Contexts contexts;
  LoadNodes(in, contexts);
  const uint32_t nodes = in.kind_size() + Contexts::kRoots;

  const proto::Ranges& ranges = in.ranges();
  RequireSameLength(in.range_node_delta(), ranges.first_delta(), ranges.length(), ranges.count());
  InContext<Range> range{};
  for (int i = 0; i < ranges.count_size(); ++i) {
    range.node += in.range_node_delta(i);
    range.key.first += ranges.first_delta(i);
    range.key.last = range.key.first + ranges.length(i);
    RequireIntact(range.node < nodes && range.key.first <= range.key.last, kNoTree);
    contexts.Add(range.node, range.key, ranges.count(i));
  }

  const proto::Branches& calls = in.calls();
  RequireSameLength(in.call_node_delta(), calls.from_delta(), calls.distance(), calls.count());
  InContext<Branch> call{};
  for (int i = 0; i < calls.count_size(); ++i) {
    call.node += in.call_node_delta(i);
    call.key.from += calls.from_delta(i);
    call.key.to = call.key.from + calls.distance(i);
    RequireIntact(call.node < nodes, kNoTree);
    contexts.Add(call.node, call.key, calls.count(i));
  }
  return contexts;
}

std::string ContextsText(const Contexts& contexts) {
  std::string text;
  const auto nodes = contexts.nodes();
  for (size_t i = Contexts::kRoots; i < nodes.size(); ++i) {
    text += fmt::format("  context {} in {}: {}\n", i, nodes[i].parent,
                        FrameText(nodes[i].frame, contexts.binaries()));
  }
  for (const auto& [at, count] : contexts.ranges())
    text += fmt::format("  in context {}, {:x} to {:x}: {}\n", at.node, at.key.first, at.key.last,
                        count);
  for (const auto& [at, count] : contexts.calls())
    text += fmt::format("  in context {}, entry at {:x}: {}\n", at.node, at.key.to, count);
  return text;
}

}  // namespace etmprof

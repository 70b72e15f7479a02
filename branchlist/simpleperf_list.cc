#include "branchlist/simpleperf_list.h"

#include <google/protobuf/repeated_field.h>

#include <charconv>
#include <deque>
#include <set>

#include "branchlist/branch_stack.h"
#include "branchlist/message_arena.h"
#include "io/build_id.h"
#include "io/byte_reader.h"
#include "io/compression.h"
#include "proto/simpleperf.pb.h"

namespace etmprof {
namespace {

namespace sp = proto::simpleperf;

constexpr std::string_view kBareStart = "\x0a\x18simpleperf:EtmBranchList";
constexpr std::string_view kProfileMagic("AndroidNativeBranchProfile\0\0", 28);

void Require(bool holds) {
  if (!holds) throw Error("the simpleperf branch list is damaged. Copy it again from its source");
}

std::string BuildIdOf(std::string_view hex) {
  if (hex.starts_with("0x")) hex.remove_prefix(2);
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    uint8_t byte = 0;
    Require(std::from_chars(hex.begin(), hex.begin() + 2, byte, 16).ptr == hex.begin() + 2);
    bytes += static_cast<char>(byte);
  }
  return BuildIdText(AsBytes(bytes));
}

using Starts = google::protobuf::RepeatedPtrField<sp::Start>;

class ListReader {
 public:
  void Add(const sp::List& list) {
    for (const auto& traced : list.traced()) {
      Require(traced.type() <= 2);
      const Role role = std::array{Role::kUser, Role::kKernel, Role::kModule}[traced.type()];
      const AddressKind kind =
          traced.has_file_offsets() ? AddressKind::kFileOffset : AddressKind::kElfAddress;
      Binary binary = NewBinary(traced, role, kind, traced.kernel().start());
      MeasureFromBase(traced.module(), traced.starts(), binary);
      AddPaths(traced.starts(), binary);
    }
    // A later message's binaries go on from the earlier ones', and may come after their stacks.
    for (const auto& binary : list.stacks().binaries()) {
      if (binaries_.empty()) binaries_.emplace_back();
      const Role role = binary.path() == kKernelPath ? Role::kKernel : Role::kUser;
      binaries_.push_back(NewBinary(binary, role, AddressKind::kElfAddress, 0));
    }
    for (const auto& stack : list.stacks().stacks()) Hold(stack.branches(), 1, 0);
  }

  void Add(const sp::Profile& profile) {
    constexpr uint32_t kBrbe = 2, kSpe = 3;
    if (profile.source() == kSpe) {
      throw Error(
          "the list holds SPE samples, which have no ranges. Record ETM trace or branch stacks");
    }
    Require(profile.address_kind() <= 1);
    // A message with a table of its own starts it again with the unknown binary.
    if (!profile.binaries().empty() && profile.binaries(0).path().empty()) {
      CountHeld();
      binaries_.clear();
    }
    for (const auto& binary : profile.binaries()) {
      const Role role = binary.has_module()                                   ? Role::kModule
                        : binary.has_kernel() || binary.path() == kKernelPath ? Role::kKernel
                                                                              : Role::kUser;
      const AddressKind kind =
          profile.address_kind() == 1 ? AddressKind::kFileOffset : AddressKind::kElfAddress;
      binaries_.push_back(
          binaries_.empty() ? Binary() : NewBinary(binary, role, kind, binary.kernel().start()));
    }
    for (const auto& paths : profile.paths()) AddPaths(paths.starts(), BinaryAt(paths.binary()));
    for (const auto& stack : profile.stacks())
      Hold(stack.branches(), stack.count(), profile.source() == kBrbe ? 4 : 0);
  }

  BranchList Finish(const SectionFilter& wanted) {
    CountHeld();
    // A list that simpleperf merged can have several kernels, and does not say whose a module is.
    std::set<std::string> kernel_ids;
    for (const Section& section : sections_) {
      if (section.label.role == Role::kKernel) kernel_ids.insert(section.label.build_id);
    }
    for (Section& section : sections_) {
      if (section.label.role == Role::kModule && kernel_ids.size() == 1)
        section.label.kernel_id = *kernel_ids.begin();
      if (!section.IsEmpty() && wanted(section.label)) list_.Add(std::move(section));
    }
    list_.CountAsOneRecording();
    return std::move(list_);
  }

 private:
  struct Binary {
    Section* section = nullptr;
    uint64_t base = 0;
  };
  struct HeldStack {
    std::vector<std::array<uint64_t, 4>> branches;  // Binary and address, of each end.
    uint64_t count;
    uint64_t instruction_size;
  };

  Binary NewBinary(const auto& message, Role role, AddressKind kind, uint64_t kernel_start) {
    RequireFewBinaries(sections_.size() + 1);
    SectionLabel label{message.path(), BuildIdOf(message.build_id()), kind, {}, role};
    if (role == Role::kModule) {
      label.kind = AddressKind::kModuleOffset;
      label.anchors = kFromModuleText;
    }
    if (kernel_start) label.kind = AddressKind::kKernelCodeOffset;
    return {&sections_.emplace_back(Section{label}), kernel_start};
  }

  // Without the module's file, simpleperf keeps runtime addresses, and says where the module was.
  static void MeasureFromBase(const sp::ModuleMemory& memory, const Starts& starts,
                              Binary& binary) {
    if (!binary.section || starts.empty() || starts[0].address() < memory.start() ||
        starts[0].address() >= memory.end())
      return;
    binary.base = memory.start();
    Anchors& anchors = binary.section->label.anchors = {};
    if (!memory.symbol().empty())
      anchors[memory.symbol()] = memory.symbol_address() - memory.start();
  }

  Binary BinaryAt(size_t index) const {
    Require(index == 0 || index < binaries_.size());
    return index == 0 ? Binary() : binaries_[index];
  }

  void AddPaths(const Starts& starts, const Binary& binary) {
    if (binary.section && binary.section->paths.empty()) {
      size_t rows = 0;
      for (const sp::Start& start : starts) rows += start.paths_size();
      binary.section->paths.reserve(rows);
    }
    for (const sp::Start& start : starts) {
      const PathSettings settings{start.address() & 1 ? InstructionSet::kT32
                                                      : InstructionSet::kUnmarked};
      for (const sp::Start::Path& path : start.paths()) {
        Require(path.atom_count() <= std::min<size_t>(8 * path.atoms().size(), Atoms::kMost));
        if (path.atom_count() == 0 || path.count() == 0) continue;
        if (!binary.section) {
          list_.totals.losses.Add(Loss::kUnmapped, path.count());
          continue;
        }
        binary.section->paths.Add({.start = (start.address() & ~1ULL) - binary.base,
                                   .settings = settings,
                                   .atoms = Atoms(AsBytes(path.atoms()), path.atom_count())},
                                  path.count());
      }
    }
  }

  void Hold(const auto& branches, uint64_t count, uint64_t instruction_size) {
    if (branches.empty()) return;
    HeldStack& held = held_.emplace_back(HeldStack{{}, count, instruction_size});
    for (const auto& b : branches)
      held.branches.push_back({b.from_binary(), b.from(), b.to_binary(), b.to()});
  }

  void CountHeld() {
    const auto end = [this](uint64_t index, uint64_t address) {
      const Binary binary = BinaryAt(index);
      return binary.section ? Place{binary.section, address - binary.base} : Place();
    };
    std::vector<StackedBranch> stack;
    for (const HeldStack& held : std::exchange(held_, {})) {
      stack.clear();
      for (const auto& b : held.branches) stack.push_back({end(b[0], b[1]), end(b[2], b[3])});
      CountBranchStack(stack, held.count, held.instruction_size);
    }
  }

  BranchList list_;
  std::deque<Section> sections_;
  std::vector<Binary> binaries_;
  std::vector<HeldStack> held_;
};

template <class Message>
void ReadMessage(Bytes bytes, size_t size_in_file, ListReader& reader) {
  MessageArena arena(size_in_file);
  const auto* message = arena.Parse<Message>(bytes);
  Require(message != nullptr);
  reader.Add(*message);
}

template <class Message>
void ReadMessages(Bytes after_magic, ListReader& reader) {
  ByteReader file(after_magic, "the simpleperf branch list");
  if (const uint32_t version = file.U32(); version != 1) {
    throw Error(
        "the simpleperf branch list has version {}, and this etmprof knows 1. Upgrade etmprof",
        version);
  }
  const bool is_compressed = file.U8() != 0;
  auto budget = InflationBudget::ForList(after_magic.size());
  while (!file.empty()) {
    const Bytes message = file.Take(file.U32());
    const std::string inflated = is_compressed ? Inflate(message, budget) : "";
    ReadMessage<Message>(is_compressed ? AsBytes(inflated) : message, message.size(), reader);
  }
}

}  // namespace

bool IsSimpleperfList(Bytes start) {
  return std::ranges::any_of(
      std::array{kBareStart, kSimpleperfListMagic, kProfileMagic, kZstdMagic},
      [&](std::string_view magic) { return AsText(start).starts_with(magic); });
}

BranchList ParseSimpleperfList(Bytes file, const SectionFilter& wanted) {
  ListReader reader;
  if (AsText(file).starts_with(kSimpleperfListMagic)) {
    ReadMessages<sp::List>(file.subspan(kSimpleperfListMagic.size()), reader);
  } else if (AsText(file).starts_with(kProfileMagic)) {
    ReadMessages<sp::Profile>(file.subspan(kProfileMagic.size()), reader);
  } else if (AsText(file).starts_with(kZstdMagic)) {
    auto budget = InflationBudget::ForList(file.size());
    const std::string bare = Inflate(file, budget);
    if (!bare.starts_with(kBareStart))
      throw Error("not a recording or a branch list, but some zstd file. Unpack it first");
    ReadMessage<sp::List>(AsBytes(bare), file.size(), reader);
  } else {
    ReadMessage<sp::List>(file, file.size(), reader);
  }
  return reader.Finish(wanted);
}

}  // namespace etmprof

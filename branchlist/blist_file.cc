#include "branchlist/blist_file.h"

#include <zlib.h>

#include <sstream>

#include "branchlist/message_arena.h"
#include "branchlist/tables.h"
#include "io/byte_reader.h"
#include "io/compression.h"
#include "proto/branch_list.pb.h"

namespace etmprof {
namespace {

constexpr std::string_view kMagic = "ETMBLIST";
// A list gets the oldest version whose reader would count all of it.
constexpr uint32_t kFlatVersion = 1, kContextsVersion = 2, kCutsVersion = 3, kVersion = 4;
// The memory is a skippable frame before the index (RFC 8878, 3.1.2), which old readers pass over.
constexpr uint32_t kMemoryMagic = 0x184d2a5e;

using LossMessages = google::protobuf::RepeatedPtrField<proto::Loss>;

uint32_t Checksum(Bytes bytes) { return crc32_z(0, bytes.data(), bytes.size()); }

// ---- Writing ----

void Store(const Losses& losses, LossMessages& out) {
  auto rows = losses.Rows();
  std::ranges::sort(rows, {}, [](const auto& row) { return row.first.name; });
  for (const auto& [cause, count] : rows) {
    proto::Loss& loss = *out.Add();
    loss.set_cause(std::string(cause.name));
    loss.set_count(count);
  }
}

std::string AnchorsText(const Anchors& anchors) {
  std::string text;
  for (const auto& [name, offset] : anchors) text += fmt::format("{:x} {}\n", offset, name);
  return text;
}

std::string Pack(const google::protobuf::MessageLite& message) {
  if (message.ByteSizeLong() > kMaxInflatedBytes) {
    throw Error("a binary's paths pass the limit of 2 GiB. Resolve them by adding --symdir");
  }
  return Compress(AsBytes(message.SerializeAsString()));
}

// ---- Reading ----

Losses Load(const LossMessages& in) {
  Losses losses;
  for (const proto::Loss& loss : in) {
    const auto* row = std::ranges::find(kLosses, loss.cause(), &LossInfo::name);
    if (row == kLosses.end()) {
      throw Error("the branch list counts a loss, '{}', that only a newer etmprof knows. Upgrade",
                  loss.cause());
    }
    losses.Add(static_cast<Loss>(row - kLosses.begin()), loss.count());
  }
  return losses;
}

Anchors ParseAnchors(const std::string& text) {
  Anchors anchors;
  std::istringstream lines(text);
  std::string name;
  for (uint64_t offset = 0; lines >> std::hex >> offset >> name;) anchors[name] = offset;
  return anchors;
}

// The first release stored neither a role nor an origin, so for its lists these two infer them.
Role RoleOf(const proto::SectionHeader& header) {
  if (header.role() != proto::ROLE_UNSTATED) {
    RequireIntact(proto::Role_IsValid(header.role()), "a section has an unknown role");
    return static_cast<Role>(header.role() - proto::USER);
  }
  if (header.path() == kKernelPath || header.kind() == proto::KERNEL_CODE_OFFSET)
    return Role::kKernel;
  const bool is_module = header.kind() == proto::MODULE_OFFSET || header.path().ends_with(".ko");
  return is_module ? Role::kModule : Role::kUser;
}

Origin OriginOf(const proto::SectionHeader& header, const Section& section) {
  RequireIntact(header.origin() < 2 * static_cast<uint32_t>(Origin::kSpe),
                "its counts have no origin");
  if (header.role() != proto::ROLE_UNSTATED) return static_cast<Origin>(header.origin());
  if (section.ranges.empty()) return Origin::kNone;
  return header.fitting_paths() || header.kind() == proto::RAW ? Origin::kTrace
                                                               : Origin::kBranchStacks;
}

// Returns what lies between the version and the checksum.
Bytes OpenEnvelope(Bytes file) {
  constexpr size_t kHeaderSize = kMagic.size() + sizeof kVersion;
  RequireIntact(file.size() >= kHeaderSize + sizeof(uint32_t), "it is cut short");
  const Bytes covered = file.first(file.size() - sizeof(uint32_t));
  const bool intact = Checksum(covered) == LoadUnaligned<uint32_t>(covered.data() + covered.size());
  const uint32_t version = LoadUnaligned<uint32_t>(&file[kMagic.size()]);
  if (version > kVersion) {
    throw Error(
        "the branch list has format version {}, newer than this etmprof's {}. Upgrade "
        "etmprof{}",
        version, kVersion, intact ? "" : ", unless the file is damaged: its checksum is wrong too");
  }
  RequireIntact(intact && version > 0, "its checksum is wrong, so it was cut short or changed");
  return covered.subspan(kHeaderSize);
}

}  // namespace

bool IsBlist(Bytes start) {
  return !start.empty() && kMagic.starts_with(AsText(start).substr(0, kMagic.size()));
}

std::string SerializeBlist(const BranchList& list, BlistMemory memory) {
  proto::Index index;
  index.mutable_ledger()->set_recordings(list.totals.recordings);
  index.mutable_ledger()->set_trace_bytes(list.totals.trace_bytes);
  index.mutable_ledger()->set_paths(list.totals.paths);
  Store(list.totals.losses, *index.mutable_ledger()->mutable_losses());

  std::string bodies;
  for (const Section& section : list.sections()) {
    proto::Section body;
    StoreTables(section, body);
    const std::string packed = Pack(body);
    bodies += packed;

    proto::SectionHeader& header = *index.add_sections();
    header.set_path(section.label.path);
    header.set_build_id(section.label.build_id);
    header.set_kind(static_cast<proto::AddressKind>(section.label.kind));
    header.set_anchors(AnchorsText(section.label.anchors));
    header.set_role(static_cast<proto::Role>(proto::USER + static_cast<int>(section.label.role)));
    header.set_kernel_id(section.label.kernel_id);
    header.set_origin(static_cast<uint32_t>(section.origin));
    header.set_is_emulated(section.is_emulated);
    header.set_compressed_size(packed.size());
    header.set_recordings(section.recordings);
    header.set_instructions(section.instructions);
    header.set_samples(section.samples);
    header.set_fitting_paths(section.fitting_paths);
    Store(section.losses, *header.mutable_losses());
  }

  const std::string packed_index = Pack(index);
  std::string file(kMagic);
  const size_t memory_size = memory.bytes.empty() ? 0 : 2 * sizeof(uint32_t) + memory.bytes.size();
  if (memory_size > kMaxInflatedBytes)
    throw Error("the list's recordings pass the limit of 130 million. Age it, or start a new one");
  file.reserve(memory_size + packed_index.size() + bodies.size() + 32);
  AppendValues(file,
               list.HasSpe()       ? kVersion
               : memory.has_counts ? kCutsVersion
               : list.HasStacks()  ? kContextsVersion
                                   : kFlatVersion,
               static_cast<uint32_t>(memory_size + packed_index.size()));
  if (memory_size) AppendValues(file, kMemoryMagic, static_cast<uint32_t>(memory.bytes.size()));
  file.append(AsText(memory.bytes));
  file.append(packed_index).append(bodies);
  AppendValues(file, Checksum(AsBytes(file)));
  return file;
}

BlistMemory MemoryOfBlist(Bytes start) {
  if (start.size() < kMagic.size() + 4 * sizeof(uint32_t) || !IsBlist(start)) return {};
  ByteReader reader(start, "the branch list");
  const uint32_t version = reader.Skip(kMagic.size()).U32();
  if (version > kVersion || reader.Skip(sizeof(uint32_t)).U32() != kMemoryMagic) return {};
  const size_t size = reader.U32();
  return {reader.Take(std::min(size, reader.size())), version >= kCutsVersion};
}

BranchList ParseBlist(Bytes file, const SectionFilter& wanted) {
  ByteReader reader(OpenEnvelope(file), "the branch list");
  auto budget = InflationBudget::ForList(file.size());
  MessageArena arena(file.size());
  const auto* parsed =
      arena.Parse<proto::Index>(AsBytes(Inflate(reader.Take(reader.U32()), budget)));
  RequireIntact(parsed != nullptr, "a message does not parse");
  const proto::Index& index = *parsed;
  RequireFewBinaries(index.sections_size());

  BranchList list;
  list.totals = {.recordings = index.ledger().recordings(),
                 .trace_bytes = index.ledger().trace_bytes(),
                 .paths = index.ledger().paths(),
                 .losses = Load(index.ledger().losses())};
  for (const proto::SectionHeader& header : index.sections()) {
    RequireIntact(proto::AddressKind_IsValid(header.kind()),
                  "a section has an unknown kind of address");
    RequireBuildId(header.build_id());
    RequireBuildId(header.kernel_id());
    const Bytes packed = reader.Take(header.compressed_size());
    SectionLabel label{header.path(),
                       header.build_id(),
                       static_cast<AddressKind>(header.kind()),
                       ParseAnchors(header.anchors()),
                       RoleOf(header),
                       header.kernel_id()};
    if (!wanted(label)) continue;
    proto::Section body;
    RequireIntact(body.ParseFromString(Inflate(packed, budget)), "a message does not parse");
    Section section{.label = std::move(label),
                    .recordings = header.recordings(),
                    .instructions = header.instructions(),
                    .fitting_paths = header.fitting_paths(),
                    .samples = header.samples(),
                    .is_emulated = header.is_emulated(),
                    .losses = Load(header.losses())};
    LoadTables(body, section);
    section.origin = OriginOf(header, section);
    list.Add(std::move(section));
  }
  RequireIntact(reader.empty(), "bytes follow its last section");
  return list;
}

}  // namespace etmprof

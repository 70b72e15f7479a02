#include "branchlist/blist_file.h"

#include <zlib.h>

#include "branchlist/message_arena.h"
#include "io/byte_reader.h"
#include "io/compression.h"
#include "proto/branch_list.pb.h"

namespace etmprof {
namespace {

constexpr std::string_view kMagic = "ETMBLIST";
constexpr uint32_t kVersion = 1;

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

void Store(const Counts<Range>& ranges, proto::Ranges& out) {
  uint64_t previous = 0;
  for (const auto& [range, count] : ranges) {
    out.add_first_delta(range.first - std::exchange(previous, range.first));
    out.add_length(range.last - range.first);
    out.add_count(count);
  }
}

void Store(const Counts<Branch>& branches, proto::Branches& out) {
  uint64_t previous = 0;
  for (const auto& [branch, count] : branches) {
    out.add_from_delta(branch.from - std::exchange(previous, branch.from));
    out.add_distance(static_cast<int64_t>(branch.to - branch.from));
    out.add_count(count);
  }
}

void Store(const Counts<Path>& paths, proto::Paths& out) {
  uint64_t previous = 0;
  for (const auto& [path, count] : paths) {
    out.add_start_delta(path.start - std::exchange(previous, path.start));
    out.add_settings(path.settings.bits());
    out.add_ending(static_cast<proto::Ending>(path.ending));
    out.add_distance(static_cast<int64_t>(path.next - path.start));
    out.add_atom_count(path.atoms.size());
    out.mutable_atoms()->append(AsText(path.atoms.bytes()));
    out.add_count(count);
  }
}

void Store(const Counts<uint64_t>& misfits, proto::Misfits& out) {
  uint64_t previous = 0;
  for (const auto& [start, count] : misfits) {
    out.add_start_delta(start - std::exchange(previous, start));
    out.add_count(count);
  }
}

std::string Pack(const google::protobuf::MessageLite& message) {
  if (message.ByteSizeLong() > kMaxInflatedBytes) {
    throw Error("a binary's paths pass the limit of 2 GiB. Resolve them by adding --symdir");
  }
  return Compress(AsBytes(message.SerializeAsString()));
}

// ---- Reading ----

void Require(bool holds, std::string_view otherwise) {
  if (holds) return;
  throw Error("the branch list is damaged: {}. Copy it again, or decode its recording again",
              otherwise);
}

template <class... Column>
int RowCount(const auto& first, const Column&... others) {
  Require(((others.size() == first.size()) && ...), "its columns differ in length");
  return first.size();
}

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

Counts<Range> Load(const proto::Ranges& in) {
  const int rows = RowCount(in.first_delta(), in.length(), in.count());
  Counts<Range> ranges;
  ranges.reserve(rows);
  uint64_t first = 0;
  for (int i = 0; i < rows; ++i) {
    first += in.first_delta(i);
    Require(first + in.length(i) >= first, "a range runs backwards");
    ranges.Add({first, first + in.length(i)}, in.count(i));
  }
  return ranges;
}

Counts<Branch> Load(const proto::Branches& in) {
  const int rows = RowCount(in.from_delta(), in.distance(), in.count());
  Counts<Branch> branches;
  branches.reserve(rows);
  uint64_t from = 0;
  for (int i = 0; i < rows; ++i) {
    from += in.from_delta(i);
    branches.Add({from, from + in.distance(i)}, in.count(i));
  }
  return branches;
}

Counts<Path> Load(const proto::Paths& in) {
  const int rows = RowCount(in.start_delta(), in.settings(), in.ending(), in.distance(),
                            in.atom_count(), in.count());
  Counts<Path> paths;
  paths.reserve(rows);
  ByteReader atoms(AsBytes(in.atoms()), "the branch list");
  uint64_t start = 0;
  for (int i = 0; i < rows; ++i) {
    start += in.start_delta(i);
    Require(in.settings(i) < 8 && proto::Ending_IsValid(in.ending(i)),
            "a path has unknown settings");
    const uint64_t atom_count = in.atom_count(i);
    Require(atom_count <= Atoms::kMost, "a path is too long");
    paths.Add({.start = start,
               .settings = PathSettings::FromBits(in.settings(i)),
               .ending = static_cast<Ending>(in.ending(i)),
               .next = start + in.distance(i),
               .atoms = Atoms(atoms.Take((atom_count + 7) / 8), atom_count)},
              in.count(i));
  }
  return paths;
}

Counts<uint64_t> Load(const proto::Misfits& in) {
  Counts<uint64_t> misfits;
  uint64_t start = 0;
  for (int i = 0, rows = RowCount(in.start_delta(), in.count()); i < rows; ++i) {
    start += in.start_delta(i);
    misfits.Add(start, in.count(i));
  }
  return misfits;
}

// Returns what lies between the version and the checksum.
Bytes OpenEnvelope(Bytes file) {
  constexpr size_t kHeaderSize = kMagic.size() + sizeof kVersion;
  Require(file.size() >= kHeaderSize + sizeof(uint32_t), "it is cut short");
  const Bytes covered = file.first(file.size() - sizeof(uint32_t));
  const bool intact = Checksum(covered) == LoadUnaligned<uint32_t>(covered.data() + covered.size());
  const uint32_t version = LoadUnaligned<uint32_t>(&file[kMagic.size()]);
  if (version > kVersion) {
    throw Error(
        "the branch list has format version {}, newer than this etmprof's {}. Upgrade "
        "etmprof{}",
        version, kVersion, intact ? "" : ", unless the file is damaged: its checksum is wrong too");
  }
  Require(intact && version > 0, "its checksum is wrong, so it was cut short or changed");
  return covered.subspan(kHeaderSize);
}

}  // namespace

bool IsBlist(Bytes start) {
  return !start.empty() && kMagic.starts_with(AsText(start).substr(0, kMagic.size()));
}

std::string SerializeBlist(const BranchList& list) {
  proto::Index index;
  index.mutable_ledger()->set_recordings(list.ledger.recordings);
  index.mutable_ledger()->set_trace_bytes(list.ledger.trace_bytes);
  Store(list.ledger.losses, *index.mutable_ledger()->mutable_losses());

  std::string bodies;
  for (const Section& section : list.sections()) {
    proto::Section body;
    Store(section.ranges, *body.mutable_ranges());
    Store(section.branches, *body.mutable_branches());
    Store(section.paths, *body.mutable_paths());
    Store(section.misfits, *body.mutable_misfits());
    const std::string packed = Pack(body);
    bodies += packed;

    proto::SectionHeader& header = *index.add_sections();
    header.set_path(section.label.path);
    header.set_build_id(section.label.build_id);
    header.set_kind(static_cast<proto::AddressKind>(section.label.kind));
    header.set_anchors(section.label.anchors);
    header.set_compressed_size(packed.size());
    header.set_recordings(section.recordings);
    header.set_instructions(section.instructions);
    header.set_fitting_paths(section.fitting_paths);
    Store(section.losses, *header.mutable_losses());
  }

  const std::string packed_index = Pack(index);
  std::string file(kMagic);
  AppendValues(file, kVersion, static_cast<uint32_t>(packed_index.size()));
  file.append(packed_index).append(bodies);
  AppendValues(file, Checksum(AsBytes(file)));
  return file;
}

BranchList ParseBlist(Bytes file, const SectionFilter& wanted) {
  ByteReader reader(OpenEnvelope(file), "the branch list");
  auto budget = InflationBudget::ForList(file.size());
  MessageArena arena(file.size());
  const auto* parsed =
      arena.Parse<proto::Index>(AsBytes(Inflate(reader.Take(reader.U32()), budget)));
  Require(parsed != nullptr, "a message does not parse");
  const proto::Index& index = *parsed;
  RequireFewBinaries(index.sections_size());

  BranchList list;
  list.ledger = {.recordings = index.ledger().recordings(),
                 .trace_bytes = index.ledger().trace_bytes(),
                 .losses = Load(index.ledger().losses())};
  for (const proto::SectionHeader& header : index.sections()) {
    Require(proto::AddressKind_IsValid(header.kind()), "a section has an unknown kind of address");
    Require(header.build_id().size() <= 40 &&
                header.build_id().find_first_not_of("0123456789abcdef") == std::string::npos,
            "a build id is not hexadecimal");
    const Bytes packed = reader.Take(header.compressed_size());
    SectionLabel label{header.path(), header.build_id(), static_cast<AddressKind>(header.kind()),
                       header.anchors()};
    if (!wanted(label)) continue;
    proto::Section body;
    Require(body.ParseFromString(Inflate(packed, budget)), "a message does not parse");
    list.Add(Section{.label = std::move(label),
                     .ranges = Load(body.ranges()),
                     .branches = Load(body.branches()),
                     .paths = Load(body.paths()),
                     .misfits = Load(body.misfits()),
                     .recordings = header.recordings(),
                     .instructions = header.instructions(),
                     .fitting_paths = header.fitting_paths(),
                     .losses = Load(header.losses())});
  }
  Require(reader.empty(), "bytes follow its last section");
  return list;
}

}  // namespace etmprof

#include "store/stored_list.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "branchlist/blist_file.h"
#include "branchlist/tables.h"
#include "io/byte_reader.h"
#include "proto/branch_list.pb.h"

namespace etmprof {

// The memory is the number of recordings (8 bytes), the size of a proto::Memory (4), that message,
// and a row for each recording. Hashes do not compress, so the rows are plain: reading and writing
// a million takes milliseconds.
namespace {

constexpr size_t kIdSize = 8, kOpeningSize = Opening::kBits / 8;

size_t SizeOfGroupNumber(size_t groups) {
  return groups > 1 ? (std::bit_width(groups - 1) + 7) / 8 : 0;
}

std::string RowsOf(const Holdings& holdings) {
  const size_t group_size = SizeOfGroupNumber(holdings.groups.size());
  std::string rows(holdings.recordings->size() * (kIdSize + kOpeningSize + group_size), '\0');
  char* row = rows.data();
  for (const auto& [id, opening, group] : *holdings.recordings) {
    std::memcpy(row, &id, kIdSize);
    std::memcpy(row += kIdSize, &opening.bits, kOpeningSize);
    std::memcpy(row += kOpeningSize, &group, group_size);
    row += group_size;
  }
  return rows;
}

HeldRecordings ParseRows(Bytes rows, size_t groups) {
  const size_t group_size = SizeOfGroupNumber(groups),
               row_size = kIdSize + kOpeningSize + group_size;
  RequireIntact(rows.size() % row_size == 0, "its list of recordings is cut");
  HeldRecordings recordings(rows.size() / row_size);
  const uint8_t* row = rows.data();
  for (size_t i = 0; i < recordings.size(); ++i, row += row_size) {
    auto& [id, opening, group] = recordings[i];
    std::memcpy(&id, row, kIdSize);
    std::memcpy(&opening.bits, row + kIdSize, kOpeningSize);
    std::memcpy(&group, row + kIdSize + kOpeningSize, group_size);
    RequireIntact(group < groups && (i == 0 || recordings[i - 1].id < id),
                  "its list of recordings is out of order");
  }
  return recordings;
}

void StoreGroup(const Holdings::Group& group, proto::RecordingGroup& out) {
  out.set_age(Freshness::kNew - group.freshness.fraction());
  out.set_is_cut(group.is_cut);
  for (const auto& [choices, builds] : group.part.terms) {
    proto::Part& term = *out.add_parts();
    for (const BinaryChoice& choice : choices) {
      proto::Choice& stored = *term.add_choices();
      stored.set_regex(choice.regex());
      stored.mutable_build_ids()->Add(choice.build_ids().begin(), choice.build_ids().end());
    }
    term.set_is_only(!builds.is_all_but);
    term.mutable_build_keys()->Add(builds.keys.begin(), builds.keys.end());
  }
}

Holdings::Group LoadGroup(const proto::RecordingGroup& in) {
  constexpr int kMostParts = 1000;
  RequireIntact(in.parts_size() <= kMostParts, "its recordings are in too many parts");
  Holdings::Group group{.freshness = Freshness(Freshness::kNew - in.age()), .is_cut = in.is_cut()};
  group.part.terms.clear();
  for (const proto::Part& part : in.parts()) {
    std::set<BinaryChoice> choices;
    for (const proto::Choice& choice : part.choices())
      choices.insert({choice.regex(), {choice.build_ids().begin(), choice.build_ids().end()}});
    group.part.terms[choices] = {!part.is_only(),
                                 {part.build_keys().begin(), part.build_keys().end()}};
  }
  return group;
}

// Gives the rows too.
Bytes ParseMemory(Bytes memory, proto::Memory& message) {
  ByteReader reader(memory, "the branch list");
  const Bytes bytes = reader.Take(reader.Skip(sizeof(uint64_t)).U32());
  RequireIntact(message.ParseFromArray(bytes.data(), bytes.size()), "a message does not parse");
  return reader.rest();
}

}  // namespace

std::vector<BranchList*> StoredList::Parts() {
  std::vector<BranchList*> parts = {&counts};
  for (CutRecording& cut : cuts) parts.push_back(&cut.counts);
  return parts;
}

BranchList StoredList::AllCounts() && {
  for (CutRecording& cut : cuts) counts.Add(std::move(cut.counts));
  return std::move(counts);
}

void StoredList::WithAllCounts(const std::function<void(const BranchList&)>& use) const {
  if (cuts.empty()) return use(counts);
  use(StoredList(*this).AllCounts());
}

uint64_t FolderIdOf(const Holdings& holdings) {
  return Digest::Of(SharedBytes::Own(RowsOf(holdings))).words[0] | 1;
}

std::string SerializeStoredList(const StoredList& list) {
  const Holdings& holdings = list.holdings;
  proto::Memory message;
  for (const Holdings::Group& group : holdings.groups) StoreGroup(group, *message.add_groups());
  message.set_is_normalized(holdings.is_normalized);
  message.set_folder_id(holdings.folder_id);
  message.set_build_key(holdings.build_key);
  for (const CutRecording& cut : list.cuts) {
    proto::CutRecording& stored = *message.add_cuts();
    stored.set_id(cut.id);
    stored.set_opening(cut.opening.bits);
    stored.set_size(cut.size);
    stored.set_age(Freshness::kNew - cut.freshness.fraction());
    stored.set_list(SerializeBlist(cut.counts));
  }

  std::string memory;
  AppendValues(memory, uint64_t{holdings.recordings->size()},
               static_cast<uint32_t>(message.ByteSizeLong()));
  message.AppendToString(&memory);
  if (!holdings.leaves_recordings_out) memory += RowsOf(holdings);
  return SerializeBlist(list.counts, {.bytes = AsBytes(memory), .has_counts = !list.cuts.empty()});
}

size_t CountOfHeldRecordings(Bytes start) {
  const Bytes memory = MemoryOfBlist(start).bytes;
  return memory.size() < sizeof(uint64_t) ? 0 : LoadUnaligned<uint64_t>(memory.data());
}

bool HasCutRecordings(Bytes file) {
  const BlistMemory memory = MemoryOfBlist(file);
  proto::Memory message;
  if (memory.has_counts) ParseMemory(memory.bytes, message);
  return message.cuts_size() > 0;
}

std::optional<Holdings> ReadHoldings(Bytes file) {
  const Bytes memory = MemoryOfBlist(file).bytes;
  if (memory.empty()) return std::nullopt;
  proto::Memory message;
  const Bytes rows = ParseMemory(memory, message);
  Holdings holdings{.is_normalized = message.is_normalized(),
                    .folder_id = message.folder_id(),
                    .build_key = message.build_key()};
  std::ranges::transform(message.groups(), std::back_inserter(holdings.groups), LoadGroup);
  holdings.leaves_recordings_out = rows.empty() && !holdings.groups.empty() && holdings.folder_id;
  holdings.recordings = std::make_shared<HeldRecordings>(ParseRows(rows, holdings.groups.size()));
  return holdings;
}

std::vector<CutRecording> ReadCutRecordings(Bytes file, const SectionFilter& wanted) {
  std::vector<CutRecording> cuts;
  if (!HasCutRecordings(file)) return cuts;
  proto::Memory message;
  ParseMemory(MemoryOfBlist(file).bytes, message);
  for (const proto::CutRecording& cut : message.cuts()) {
    cuts.push_back({cut.id(),
                    {cut.opening()},
                    cut.size(),
                    Freshness(Freshness::kNew - cut.age()),
                    ParseBlist(AsBytes(cut.list()), wanted)});
  }
  return cuts;
}

void FolderMemory::Complete(Holdings& holdings, const Siblings& for_each_sibling) {
  const uint64_t id = holdings.folder_id;
  if (!holdings.leaves_recordings_out) {
    if (id && holdings.recordings->size() > kMostRecordingsInEachList)
      holdings.recordings = by_folder_id_.try_emplace(id, holdings).first->second.recordings;
    return;
  }

  const auto consider = [&](Bytes file) {
    try {
      const auto sibling = ReadHoldings(file);
      if (sibling && sibling->folder_id == id && FolderIdOf(*sibling) == id)
        by_folder_id_[id] = *sibling;
    } catch (const Error&) {
      return;  // It is reported if it is an input.
    }
  };
  if (!by_folder_id_.contains(id)) for_each_sibling(consider);
  const auto found = by_folder_id_.find(id);
  if (found != by_folder_id_.end() && found->second.groups.size() == holdings.groups.size()) {
    holdings.recordings = found->second.recordings;
    return;
  }
  for (const Holdings::Group& group : std::span(holdings.groups).subspan(1))
    holdings.groups[0].part.Add(group.part);
  holdings.groups = {{holdings.groups[0].part}};
  holdings.recordings = Holdings::Of(id).recordings;
}

}  // namespace etmprof

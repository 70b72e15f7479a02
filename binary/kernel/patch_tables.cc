#include "binary/kernel/patch_tables.h"

#include <fmt/format.h>
#include <llvm/Object/ObjectFile.h>

#include "io/error.h"

namespace etmprof {
namespace {

using enum Instruction::Kind;
using Patches = std::vector<std::pair<uint64_t, Patch>>;

// Rows that open with pointers. In vmlinux each is a distance from the field itself, and in a
// module a relocation says what it will be.
struct Table {
  Bytes bytes;
  ElfAddress address;
  std::map<uint64_t, Reference> relocations;

  template <class Distance>
  Reference PointerAt(uint64_t position) const {
    if (const auto found = relocations.find(position); found != relocations.end())
      return found->second;
    return {.value = address.value + position + LoadUnaligned<Distance>(&bytes[position])};
  }
};

void Require(bool holds, std::string_view otherwise) {
  if (!holds) throw Error("{}", otherwise);
}

std::optional<Table> SectionTable(const ElfFile& elf, std::string_view name) {
  const auto section = elf.FindSection(name);
  if (!section) return std::nullopt;
  Table table{section->bytes, section->address};
  if (elf.is_module()) table.relocations = ReferencesIn(elf, name);
  return table;
}

// vmlinux keeps it among its other data.
std::optional<Table> JumpTable(const KernelFile& file) {
  const ElfFile& elf = *file.binary.code;
  const auto start = file.symbols.find("__start___jump_table"),
             stop = file.symbols.find("__stop___jump_table");
  if (start == file.symbols.end() || stop == file.symbols.end())
    return SectionTable(elf, "__jump_table");
  const uint64_t size = stop->second - start->second;
  for (const llvm::object::SectionRef& section : elf.object().sections()) {
    const Bytes bytes = AsBytes(llvm::expectedToOptional(section.getContents()).value_or(""));
    const uint64_t at = start->second.value - section.getAddress();
    if (at < bytes.size() && size <= bytes.size() - at)
      return Table{bytes.subspan(at, size), start->second};
  }
  Require(size == 0, "it is not in the file");
  return std::nullopt;
}

// None for code that is discarded, or in no segment of code, as the hypervisor's may be.
std::optional<uint64_t> OffsetOf(const KernelFile& file, const Reference& place) {
  Require(place.import.empty() && place.value % 4 == 0, "a row does not point at an instruction");
  const auto offset = place.section ? std::nullopt : file.binary.code->OffsetOf({place.value});
  return offset ? std::optional(offset->value) : std::nullopt;
}

// struct alt_instr: the site, its replacement, a feature, and the size of each. A row without a
// replacement names a function instead. Those that change the flow all write NOPs.
Patches Alternatives(const KernelFile& file, const Table& table) {
  constexpr size_t kRow = 12;
  constexpr uint16_t kCallbackBit = 1 << 15;
  Require(table.bytes.size() % kRow == 0, "its rows are not 12 bytes long");
  Patches patches;
  size_t rows_in_code = 0;
  for (size_t at = 0; at < table.bytes.size(); at += kRow) {
    const uint8_t size = table.bytes[at + 10], replacement_size = table.bytes[at + 11];
    Require(size % 4 == 0 && (replacement_size == size || replacement_size == 0),
            "a replacement has another size than its site");
    const auto site = OffsetOf(file, table.PointerAt<int32_t>(at));
    const Reference second = table.PointerAt<int32_t>(at + 4);
    const auto source = replacement_size ? OffsetOf(file, second) : std::nullopt;
    if (!site || (replacement_size && !source)) continue;
    ++rows_in_code;
    const uint32_t feature = LoadUnaligned<uint16_t>(&table.bytes[at + 8]) & ~kCallbackBit;
    const Switch when{feature, source ? Reference() : second};
    for (uint64_t word = 0; word < size; word += 4) {
      Operation operation = source ? file.OperationAt(*source + word) : Operation();
      // A branch within the replacement moves with it, and any other keeps its target.
      if (uint64_t& target = operation.instruction.target; source && target - *source <= size)
        target += *site - *source;
      patches.push_back({*site + word, {when, true, operation}});
    }
  }
  Require(2 * kRow * rows_in_code >= table.bytes.size(), "most rows point outside the code");
  return patches;
}

// struct jump_entry: the site, its target and its key. The key's bit 0 turns the sense round.
Patches StaticKeys(const KernelFile& file, const Table& table) {
  constexpr size_t kRow = 16;
  Require(table.bytes.size() % kRow == 0, "its rows are not 16 bytes long");
  Patches patches;
  for (size_t at = 0; at < table.bytes.size(); at += kRow) {
    const auto site = OffsetOf(file, table.PointerAt<int32_t>(at)),
               target = OffsetOf(file, table.PointerAt<int32_t>(at + 4));
    if (!site || !target) continue;
    const Instruction now = file.OperationAt(*site).instruction;
    const bool jumps_now = now.kind == kDirect && !now.is_conditional && now.target == *target;
    Require(jumps_now || file.OpcodeAt(*site) == KernelFile::kNop,
            "a site is neither a NOP nor a branch to its target");
    Reference key = table.PointerAt<int64_t>(at + 8);
    const bool jumps_when_on = !(key.value & 1);
    key.value &= ~3ULL;
    const Operation other =
        jumps_now ? Operation() : Operation{{.kind = kDirect, .target = *target}};
    patches.push_back({*site, {{Switch::kStaticKey, key}, jumps_when_on != jumps_now, other}});
  }
  Require(2 * kRow * patches.size() >= table.bytes.size(), "most rows point outside the code");
  return patches;
}

void DropThoseThatKeepTheFlow(KernelFile& file) {
  for (auto first = file.patches.begin(); first != file.patches.end();) {
    const auto end = file.patches.upper_bound(first->first);
    const bool is_plain = file.OperationAt(first->first).instruction.kind == kPlain &&
                          std::all_of(first, end, [](const auto& entry) {
                            return entry.second.operation.instruction.kind == kPlain;
                          });
    first = is_plain ? file.patches.erase(first, end) : end;
  }
}

}  // namespace

void ReadPatchTables(KernelFile& file) {
  // A module may well have neither table, but every real vmlinux has alternatives.
  file.has_tables = file.binary.code->is_module();
  const auto read = [&](const char* name, const auto& find, const auto& parse) {
    try {
      const std::optional<Table> table = find();
      if (!table) return;
      for (auto& patch : parse(file, *table)) file.patches.insert(std::move(patch));
      file.has_tables = true;
    } catch (const Error& error) {
      file.problems.push_back(
          fmt::format("{} has a layout that etmprof does not know: {}", name, error.what()));
    }
  };
  read(
      ".altinstructions", [&] { return SectionTable(*file.binary.code, ".altinstructions"); },
      Alternatives);
  read("__jump_table", [&] { return JumpTable(file); }, StaticKeys);
  if (!file.problems.empty()) file.has_tables = false;
  DropThoseThatKeepTheFlow(file);
}

}  // namespace etmprof

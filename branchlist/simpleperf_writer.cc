#include "branchlist/simpleperf_writer.h"

#include "branchlist/simpleperf_list.h"
#include "io/build_id.h"
#include "io/compression.h"
#include "io/error.h"
#include "proto/simpleperf.pb.h"

namespace etmprof {
namespace {

namespace sp = proto::simpleperf;

// The counts of each start and its atoms. Bit 0 of a start marks Thumb code.
Counts<Path> WithoutEndings(const Counts<Path>& paths, uint64_t base) {
  Counts<Path> merged;
  for (const auto& [path, count] : paths) {
    const bool is_thumb = path.settings.instruction_set == InstructionSet::kT32;
    if (!path.atoms.empty())
      merged.Add({.start = (base + path.start) | is_thumb, .atoms = path.atoms}, count);
  }
  return merged;
}

void Store(const Section& section, sp::List::TracedBinary& out) {
  // simpleperf subtracts this again, so any address that is not 0 serves.
  constexpr uint64_t kKernelStart = 0xffff800080010000;
  const SectionLabel& label = section.label;
  const bool is_from_stext = label.kind == AddressKind::kKernelCodeOffset;
  out.set_path(label.path);
  if (!label.build_id.empty()) out.set_build_id(PaddedBuildId(label.build_id));
  out.set_has_file_offsets(label.kind == AddressKind::kFileOffset);
  if (label.kind == AddressKind::kModuleOffset) out.set_type(2);
  if (label.role == Role::kKernel) {
    out.set_type(1);
    out.mutable_kernel()->set_start(is_from_stext ? kKernelStart : 0);
  }
  sp::Start* start = nullptr;
  for (const auto& [path, count] : WithoutEndings(section.paths, out.kernel().start())) {
    if (!start || start->address() != path.start)
      (start = out.add_starts())->set_address(path.start);
    sp::Start::Path& stored = *start->add_paths();
    stored.set_atoms(std::string(AsText(path.atoms.bytes())));
    stored.set_atom_count(path.atoms.size());
    stored.set_count(count);
  }
}

}  // namespace

std::string SerializeSimpleperfList(const BranchList& list, bool compress) {
  sp::List message;
  if (!compress) message.set_magic(std::string(kSimpleperfListMagic));
  for (const Section& section : list.sections()) Store(section, *message.add_traced());
  if (message.ByteSizeLong() > kMaxInflatedBytes)
    throw Error("the paths pass the limit of 2 GiB. Use `etmprof merge`, which resolves them");
  if (!compress) return message.SerializeAsString();

  const std::string packed = Compress(AsBytes(message.SerializeAsString()));
  std::string file(kSimpleperfListMagic);
  AppendValues(file, uint32_t{1}, true, static_cast<uint32_t>(packed.size()));
  return file + packed;
}

}  // namespace etmprof

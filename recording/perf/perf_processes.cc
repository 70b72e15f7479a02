#include "recording/perf/perf_processes.h"

#include <sys/mman.h>

#include <charconv>

#include "binary/apk.h"
#include "io/archive.h"
#include "io/build_id.h"

namespace etmprof {
namespace {

// Anonymous and shared memory have names too.
bool IsFile(std::string_view name) {
  constexpr std::array kNotFiles = {"//anon", "/anon_hugepage", "/memfd:", "/dev/", "/SYSV"};
  constexpr std::array kScratchFiles = {"_jit_app_cache", "_jit_zygote_cache",
                                        "/libhugetlbfs.tmp."};
  return !name.empty() && !name.starts_with('[') &&
         std::ranges::none_of(kScratchFiles,
                              [&](const char* part) { return name.find(part) != name.npos; }) &&
         std::ranges::none_of(kNotFiles,
                              [&](const char* start) { return name.starts_with(start); });
}

uint16_t ModeOf(const PerfRecord& record) { return record.misc & PERF_RECORD_MISC_CPUMODE_MASK; }

bool IsOfGuest(const PerfRecord& record) {
  return ModeOf(record) == PERF_RECORD_MISC_GUEST_KERNEL ||
         ModeOf(record) == PERF_RECORD_MISC_GUEST_USER;
}

// A program that runs at its ELF addresses needs no offset, which patchelf may have changed.
std::optional<uint64_t> FixedBias(const ElfFile* file, RuntimeAddress first, RuntimeAddress last) {
  if (!file || !file->is_fixed_dynamic_program()) return std::nullopt;
  for (const ElfFile::Segment& segment : file->segments()) {
    if (segment.address.value <= last.value && first.value < segment.address.value + segment.size)
      return segment.address.value - segment.offset.value;
  }
  return std::nullopt;
}

// If another session asks for build ids, Linux can leave their flag on a record that has a device
// and an inode (perf_event_mmap_output). The major number then stands where the length would.
std::string BuildIdIn(Bytes identity, bool were_ids_asked_for) {
  constexpr uint32_t kLongestId = 20, kMinorsInUse = 4096;
  ByteReader fields(identity, "a mapping");
  const uint32_t length = fields.U32(), minor = fields.U32();
  const uint64_t inode = fields.U64(), generation = fields.U64();
  if (length > kLongestId) return "";
  const Bytes id = identity.subspan(sizeof length);
  const bool is_inode = std::ranges::any_of(id.subspan(length), std::identity()) ||
                        (minor < kMinorsInUse && inode && generation <= UINT32_MAX);
  return is_inode && !were_ids_asked_for ? "" : BuildIdText(id.first(length));
}

// simpleperf notes its own pid among pairs of keys and values.
uint32_t RecorderPid(const PerfFile& file) {
  const SharedBytes section = file.Feature(PerfFeature::kMetaInfo);
  for (ByteReader pairs(section.view, "the meta information"); !pairs.empty();) {
    const std::string_view key = pairs.CString(), value = pairs.CString();
    uint32_t pid = 0;
    std::from_chars(value.data(), value.data() + value.size(), pid);
    if (key == "recording_process" && pid != 0) return pid;
  }
  throw Error(
      "it does not say which process was the recorder. Use --exclude-process-name instead of "
      "--exclude-perf");
}

}  // namespace

PerfProcesses::PerfProcesses(const PerfFile& file, const ProcessFilter& filter,
                             KernelMappings& kernel, Recording& recording)
    : file_(file), filter_(filter), kernel_(kernel), recording_(recording) {
  if (filter.exclude_recorder) {
    recorder_pid_ = RecorderPid(file);
    recording.spaces.SetExcluded(*recorder_pid_, true);
  }
  // The table's entries have the header of a record, with any type. Some versions of perf wrote
  // wrong sizes; then the entries stop making sense, and binaries are found by their paths.
  InputFile table(file.Feature(PerfFeature::kBuildIds));
  while (table.Peek(sizeof(perf_event_header)).size() == sizeof(perf_event_header)) {
    const auto header =
        LoadUnaligned<perf_event_header>(table.Read(sizeof(perf_event_header)).view.data());
    if (header.size <= sizeof header) break;
    AddBuildId({kRecordBuildId, header.misc, table.Read(header.size - sizeof header)});
  }
}

void PerfProcesses::AddBuildId(const PerfRecord& entry) {
  constexpr size_t kIdField = 24, kLongestId = 20;
  constexpr uint16_t kHasLength = 1 << 15;
  ByteReader body = entry.Reader();
  if (body.size() <= sizeof(uint32_t) + kIdField || IsOfGuest(entry)) return;
  const Bytes id = body.Skip(sizeof(uint32_t)).Take(kIdField);
  const size_t length = entry.misc & kHasLength ? id[kLongestId] : kLongestId;
  if (length <= kLongestId)
    build_ids_[std::string(body.CString())].insert(BuildIdText(id.first(length)));
}

bool PerfProcesses::Handles(uint32_t record_type) {
  constexpr auto kTypes = std::to_array<uint32_t>(
      {PERF_RECORD_MMAP, PERF_RECORD_MMAP2, PERF_RECORD_COMM, PERF_RECORD_FORK, PERF_RECORD_EXIT,
       PERF_RECORD_ITRACE_START, PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE,
       PERF_RECORD_KSYMBOL});
  return std::ranges::find(kTypes, record_type) != kTypes.end();
}

void PerfProcesses::Apply(const PerfRecord& record, const SampleId& id, Time time) {
  AddressSpaces& spaces = recording_.spaces;
  ByteReader body = record.Reader();
  switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: ApplyMapping(record, time); break;
    case PERF_RECORD_KSYMBOL: ApplyKernelSymbol(record, time); break;
    case PERF_RECORD_COMM: ApplyName(record, time); break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      const auto [pid, parent_pid, tid] = body.Read<TaskFields>();
      // perf invents a fork for each process that was already running, and then lists its mappings.
      const bool is_invented = (record.misc & PERF_RECORD_MISC_FORK_EXEC) != 0;
      if (record.type == PERF_RECORD_EXIT) {
        spaces.Exit({pid, tid}, time);
      } else if (is_invented) {
        spaces.NoteThread({pid, tid}, time);
      } else {
        spaces.Fork({pid, tid}, parent_pid, time);
      }
      break;
    }
    case PERF_RECORD_ITRACE_START: {
      const auto thread = body.Read<ThreadId>();
      if (thread.pid != AddressSpaces::kKernelPid) spaces.NoteThread(thread, time);
      if (id.cpu) spaces.Schedule(*id.cpu, thread.tid, time);
      break;
    }
    default:  // A context switch.
      if (id.cpu && id.tid && !(record.misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        spaces.Schedule(*id.cpu, *id.tid, time);
      }
  }
}

void PerfProcesses::ApplyName(const PerfRecord& record, Time time) {
  ByteReader body = record.Reader();
  const auto thread = body.Read<ThreadId>();
  if (record.misc & PERF_RECORD_MISC_COMM_EXEC) {
    // A recorder that starts a command has the kernel turn tracing on at that command's exec.
    const bool starts_tracing = !std::exchange(has_seen_exec_, true) &&
                                !file_.attributes().empty() &&
                                file_.attributes().front().enable_on_exec;
    recording_.spaces.Exec(thread, time, !starts_tracing);
  }
  recording_.spaces.NoteThread(thread, time);
  if (thread.pid == thread.tid && (filter_.excludes_name || recorder_pid_)) {
    recording_.spaces.SetExcluded(
        thread.pid, thread.pid == recorder_pid_ ||
                        (filter_.excludes_name && filter_.excludes_name(body.CString())));
  }
}

void PerfProcesses::ApplyMapping(const PerfRecord& record, Time time) {
  if (IsOfGuest(record)) return;
  ByteReader body = record.Reader();
  const auto [thread, address, size, offset] = body.Read<MappingFields>();
  const RuntimeAddress first{address};
  if (size == 0) return;
  const RuntimeAddress last = first + std::min(size - 1, UINT64_MAX - first.value);

  SectionLabel label;
  bool is_code = !(record.misc & PERF_RECORD_MISC_MMAP_DATA);
  if (record.type == PERF_RECORD_MMAP2) {
    const auto [identity, protection, flags] = body.Read<MappingDetails>();
    if (record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
      const auto asks = [](const auto& attribute) -> bool { return attribute.build_id; };
      label.build_id = BuildIdIn(identity, std::ranges::any_of(file_.attributes(), asks));
    }
    is_code = is_code && (protection == 0 || (protection & PROT_EXEC));
  }
  label.path = body.CString();

  bool is_known = TakeListedId(label);
  if (constexpr std::string_view kDeleted = " (deleted)"; label.path.ends_with(kDeleted)) {
    label.path.resize(label.path.size() - kDeleted.size());
    is_known = is_known && TakeListedId(label);
  }

  if (ModeOf(record) == PERF_RECORD_MISC_KERNEL || thread.pid == AddressSpaces::kKernelPid) {
    return kernel_.Map(std::move(label), first, last, offset, time);
  }
  recording_.spaces.NoteThread(thread, time);
  AddressSpaces& spaces = recording_.spaces;
  if (label.path.starts_with("[vdso")) {
    // The kernel announces all of the loader as code, and then puts this between its segments. It
    // is there before any code runs. No file of the user's has it, so only its id can find it.
    const Owner owner =
        label.build_id.empty() ? Owner{.loss = Loss::kNoFile} : OwnerOf(label, first, last, offset);
    spaces.MapCode(thread.pid, {first, last, owner}, {});
  } else if (label.build_id.empty() && !IsFile(label.path)) {
    spaces.MapAnonymous(thread.pid, first, last, is_code, time);
  } else if (!is_code) {
    spaces.MapData(thread.pid, first, last, time);
  } else if (is_known) {
    spaces.MapCode(thread.pid, {first, last, OwnerOf(std::move(label), first, last, offset)}, time);
  } else {
    spaces.MapCode(thread.pid, {first, last, {.loss = Loss::kAmbiguous}}, time);
  }
}

bool PerfProcesses::TakeListedId(SectionLabel& label) {
  const auto listed =
      build_ids_.find(KernelMappings::IsImage(label.path) ? kKernelPath : label.path);
  if (!label.build_id.empty() || listed == build_ids_.end()) return true;
  if (listed->second.size() == 1) {
    label.build_id = *listed->second.begin();
  } else if (ambiguous_paths_.insert(label.path).second) {
    recording_.on_warning(fmt::format(
        "{} builds ran as {}, and nothing says which process had which, so their trace is lost as "
        "ambiguous. Record with --buildid-mmap",
        listed->second.size(), label.path));
  }
  return listed->second.size() == 1;
}

// Code that is gone leaves no more trace, and whatever takes its place is announced.
void PerfProcesses::ApplyKernelSymbol(const PerfRecord& record, Time time) {
  ByteReader body = record.Reader();
  const RuntimeAddress first{body.U64()};
  const uint64_t size = body.U32();
  const uint16_t flags = body.Skip(sizeof(uint16_t)).U16();
  if (first.value && size && !(flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
    kernel_.MapGenerated(first, first + std::min(size - 1, UINT64_MAX - first.value), time);
}

Owner PerfProcesses::OwnerOf(SectionLabel label, RuntimeAddress first, RuntimeAddress last,
                             uint64_t offset) {
  // Identify() would do this later. Done now, it lets the library's trace be walked as it comes.
  const Apk* apk = IsWholeApk(label) ? recording_.find_apk(label.path) : nullptr;
  if (const PackedLibrary* library = apk ? apk->LibraryAt(offset) : nullptr) {
    label = {MemberPath(label.path, library->member), library->build_id};
    offset -= library->offset;
  }
  // Most mappings never run, so a file is looked for only if patchelf can have moved its code.
  constexpr RuntimeAddress kAboveFixedPrograms{1 << 30};
  const ElfFile* file =
      offset && first < kAboveFixedPrograms ? recording_.find_file(label) : nullptr;
  return {.binary = &recording_.BinaryFor(label),
          .bias = FixedBias(file, first, last).value_or(first.value - offset)};
}

}  // namespace etmprof

// pprof's profile: a gzipped protobuf, with all that pprof would otherwise ask the binaries for.
#include <map>
#include <ranges>

#include "io/compression.h"
#include "io/gzip.h"
#include "profile/stacked_binaries.h"
#include "proto/pprof.pb.h"

namespace etmprof {
namespace {

class PprofWriter {
 public:
  PprofWriter(const SourceStacks& stacks, bool is_for_go) : stacks_(stacks), is_for_go_(is_for_go) {
    Text("");
    std::vector types = {"instructions", "calls"};
    // Go's cmd/internal/pgo/pprof.go takes only this type, or CPU time.
    if (is_for_go) types.push_back("samples");
    for (const char* name : types) {
      pprof::ValueType& type = *profile_.add_sample_type();
      type.set_type(Text(name));
      type.set_unit(Text("count"));
    }
    profile_.set_default_sample_type(Text("instructions"));
  }

  // pprof shows it above every view.
  void AddComment(const std::string& text) { profile_.add_comment(Text(text)); }

  // A mapping for each of its segments, where it was linked.
  void AddBinary(const StackedBinary& binary) {
    const Binary& files = binary.execution->binary();
    for (const ElfFile::Segment& segment : files.code->segments()) {
      pprof::Mapping& mapping = *profile_.add_mapping();
      mapping.set_id(profile_.mapping_size());
      mapping.set_memory_start(segment.address.value);
      mapping.set_memory_limit(segment.address.value + segment.size);
      mapping.set_file_offset(segment.offset.value);
      mapping.set_filename(Text(binary.section->label.path));
      mapping.set_build_id(Text(binary.section->label.build_id));
      mapping.set_has_functions(true);
      mapping.set_has_filenames(files.debug != nullptr);
      mapping.set_has_line_numbers(files.debug != nullptr);
      mapping.set_has_inline_frames(files.debug != nullptr);
      mappings_[{binary.section, segment.address + segment.size}] = mapping.id();
    }
  }

  std::string Finish() {
    for (const SourceStacks::Function& function : stacks_.functions) AddFunction(function);
    for (const SourceStacks::Place& place : stacks_.places) AddLocation(place);
    // Messages that follow one another read as one, so only one sample need be held as a message.
    std::string bytes = profile_.SerializeAsString();
    profile_.Clear();
    pprof::Sample& sample = *profile_.add_sample();
    for (const SourceStacks::Node& node : stacks_.nodes) {
      if (!node.instructions && !node.calls) continue;
      Describe(node, sample);
      profile_.AppendToString(&bytes);
      if (bytes.size() > kMaxInflatedBytes)
        throw Error("the profile passes pprof's limit of 2 GiB. Choose binaries with --binary");
    }
    return Gzip(bytes);
  }

 private:
  int64_t Text(const std::string& text) {
    const auto [entry, is_new] = texts_.try_emplace(text, texts_.size());
    if (is_new) profile_.add_string_table(text);
    return entry->second;
  }

  void AddFunction(const SourceStacks::Function& in) {
    pprof::Function& function = *profile_.add_function();
    function.set_id(profile_.function_size());
    function.set_name(Text(in.name));
    function.set_system_name(Text(in.linkage_name));
    function.set_filename(Text(in.file));
    function.set_start_line(in.line);
  }

  void AddLocation(const SourceStacks::Place& place) {
    pprof::Location& location = *profile_.add_location();
    location.set_id(profile_.location_size());
    const Section* section = stacks_.functions[place.lines[0].function].section;
    const auto mapping = mappings_.upper_bound({section, place.address});
    if (mapping != mappings_.end() && mapping->first.first == section) {
      location.set_mapping_id(mapping->second);
      location.set_address(place.address.value);
    }
    for (const SourceStacks::Line& in : std::views::reverse(place.lines)) {
      pprof::Line& line = *location.add_line();
      line.set_function_id(in.function + 1);
      line.set_line(in.line);
    }
  }

  void Describe(const SourceStacks::Node& node, pprof::Sample& sample) const {
    sample.Clear();
    for (const uint64_t value : {node.instructions, node.calls})
      sample.add_value(std::min<uint64_t>(value, INT64_MAX));
    if (is_for_go_) sample.add_value(sample.value(0));
    sample.add_location_id(node.place + 1);
    for (uint32_t at = node.parent; at != SourceStacks::kNoParent; at = stacks_.nodes[at].parent)
      sample.add_location_id(stacks_.nodes[at].place + 1);
  }

  const SourceStacks& stacks_;
  const bool is_for_go_;
  pprof::Profile profile_;
  std::map<std::string, int64_t> texts_;
  std::map<std::pair<const Section*, ElfAddress>, uint64_t> mappings_;  // By where each ends.
};

}  // namespace

ProfileFile WritePprof(std::span<Subject> subjects, const ProfileOptions& options) {
  std::vector<StackedBinary> binaries = StackedBinaries(subjects);
  // pprof takes the first mapping for the program's.
  std::ranges::stable_sort(binaries, std::greater(), [](const StackedBinary& binary) {
    return std::pair(binary.execution->binary().code->FindSection(".interp").has_value() &&
                         binary.section->label.path.find(".so") == std::string::npos,
                     binary.section->instructions);
  });
  SourceStacks stacks(binaries);
  bool is_for_go = false, is_estimate = false;
  for (const auto& [section, execution] : binaries) {
    is_estimate |= section->HasSamples();
    if (!execution->symbols().is_go()) continue;
    // Go's compiler reads only who called whom, so it would take a flat profile and gain nothing.
    is_for_go |= !section->IsOnlySampled();
    if (section->IsOnlySampled())
      stacks.problems.push_back(section->label.path +
                                " has only samples, and Go's -pgo needs stacks");
  }
  PprofWriter writer(stacks, is_for_go);
  if (is_estimate)
    writer.AddComment("Counts that come from samples are estimates, and have no callers.");
  for (const StackedBinary& binary : binaries) writer.AddBinary(binary);
  return {.content = writer.Finish(),
          .notes = std::move(stacks.problems),
          .usage = {is_for_go ? "go build -pgo=" + options.file
                              : "go tool pprof -http=: " + options.file}};
}

}  // namespace etmprof

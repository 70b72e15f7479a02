// Calls in order, as Trace Event JSON. Perfetto's UI, Chromium's DevTools and speedscope read it.
#include <fmt/format.h>
#include <llvm/Support/JSON.h>

#include <cmath>
#include <deque>

#include "binary/file_label.h"
#include "calls/chosen_calls.h"
#include "calls/latency.h"
#include "calls/timeline.h"
#include "io/error.h"
#include "profile/stacked_binaries.h"
#include "symbolize/stacks/place_finder.h"

namespace etmprof {
namespace {

// Names functions as folded stacks do: by debug info, else by symbol, else by file.
class FrameNames {
 public:
  FrameNames(std::span<Subject> subjects, const CalledFunctions& functions)
      : functions_(functions), binaries_(StackedBinaries(subjects)) {
    for (const StackedBinary& binary : binaries_) finders_.emplace_back(binary, book_);
  }

  const std::string& Of(FunctionId id) {
    const auto [entry, is_new] = names_.try_emplace(id);
    if (!is_new) return entry->second;
    PlaceFinder* finder = FinderOf(functions_[id]);
    if (!finder) return entry->second = llvm::json::fixUTF8(FileLabel(functions_[id].binary.path));
    const uint32_t place = finder->DeclarationAt(functions_[id].address);
    return entry->second = stacks_.functions[stacks_.places[place].lines[0].function].name;
  }

  // The same for all that is named for one file, and otherwise 0.
  size_t GroupOf(FunctionId id) {
    return FinderOf(functions_[id]) ? 0
                                    : groups_.try_emplace(Of(id), groups_.size() + 1).first->second;
  }

  const std::vector<std::string>& problems() const { return stacks_.problems; }

 private:
  PlaceFinder* FinderOf(const CalledFunction& function) {
    for (size_t i = 0; i < binaries_.size() && !function.name.empty(); ++i) {
      if (binaries_[i].Is(function.binary)) return &finders_[i];
    }
    return nullptr;
  }

  const CalledFunctions& functions_;
  const std::vector<StackedBinary> binaries_;
  SourceStacks stacks_{{}};
  PlaceBook book_{stacks_};
  std::deque<PlaceFinder> finders_;
  std::map<FunctionId, std::string> names_;
  std::map<std::string, size_t> groups_;
};

// Viewers take microseconds, and add a call's length to its start. In 1024ths that sum is exact, so
// calls still nest.
double Microseconds(uint64_t position, Unit axis) {
  return axis == kNanoseconds ? std::floor(static_cast<double>(position) * 1.024) / 1024
                              : static_cast<double>(position);
}

std::string ThreadName(const Timeline::Track& track) {
  if (track.thread == Fragment::kNoThread) return "unknown thread";
  return track.thread > UINT32_MAX ? "idle thread" : fmt::format("thread {}", track.thread);
}

class EventWriter {
 public:
  EventWriter(llvm::json::OStream& json, const Timeline& timeline, Unit axis)
      : json_(json), timeline_(timeline), axis_(axis) {}

  void WriteAll(FrameNames& names) {
    for (uint32_t track = 0; track < timeline_.tracks.size(); ++track) {
      if (!track || timeline_.tracks[track].recording != timeline_.tracks[track - 1].recording)
        Name("process_name", track,
             fmt::format("recording {}, in {}", timeline_.tracks[track].recording + 1,
                         kUnitNames[axis_]));
      Name("thread_name", track, ThreadName(timeline_.tracks[track]));
    }
    for (const Timeline::Slice& slice : timeline_.slices) {
      Event("X", "call", names.Of(slice.function), slice.track, slice.start, [&] {
        Number("dur",
               Microseconds(slice.start + slice.length, axis_) - Microseconds(slice.start, axis_));
        // speedscope takes the arguments for part of the name, so other calls have none.
        if (slice.is_cut) json_.attributeObject("args", [&] { json_.attribute("cut", true); });
      });
    }
    for (const Timeline::Gap& gap : timeline_.gaps)
      Event("i", "gap", "gap", gap.track, gap.at, [&] { json_.attribute("s", "t"); });
  }

 private:
  void Number(llvm::StringRef key, double value) {
    json_.attributeBegin(key);
    json_.rawValue(fmt::format("{}", value));
    json_.attributeEnd();
  }

  void Event(llvm::StringRef phase, llvm::StringRef category, llvm::StringRef name, uint32_t track,
             uint64_t at, const auto& add) {
    constexpr uint64_t kFirstUnusedThread = 1 << 22;  // Linux's limit.
    const uint64_t thread = timeline_.tracks[track].thread;
    json_.object([&] {
      json_.attribute("ph", phase);
      json_.attribute("cat", category);
      json_.attribute("name", name);
      json_.attribute("pid", timeline_.tracks[track].recording + 1);
      json_.attribute("tid", thread > UINT32_MAX ? kFirstUnusedThread + track : thread);
      Number("ts", Microseconds(at, axis_));
      add();
    });
  }

  void Name(llvm::StringRef kind, uint32_t track, const std::string& name) {
    Event("M", "__metadata", kind, track, 0,
          [&] { json_.attributeObject("args", [&] { json_.attribute("name", name); }); });
  }

  llvm::json::OStream& json_;
  const Timeline& timeline_;
  const Unit axis_;
};

std::vector<std::string> NotesOn(const Timeline& timeline, Unit axis, const TracedCalls& calls) {
  std::vector<std::string> notes = {
      axis == kNanoseconds
          ? "The axis is time. Between two timestamps, it is shared evenly among the branches."
          : fmt::format(
                "The axis is each thread's own {}, which a viewer shows as microseconds. {}",
                kUnitNames[axis], calls.MissingUnits())};
  if (timeline.folded_calls) {
    notes.push_back(fmt::format(
        "It has the {} longest calls. {} shorter ones are folded into their callers: choose a part "
        "with --call.",
        fmt::group_digits(timeline.slices.size()), fmt::group_digits(timeline.folded_calls)));
  }
  if (timeline.unmarked_gaps)
    notes.push_back(
        fmt::format("Only the first {} gaps are marked.", fmt::group_digits(timeline.gaps.size())));
  return notes;
}

}  // namespace

ProfileFile WriteTimeline(std::span<Subject> subjects, const ProfileOptions& options) {
  TracedCalls& calls = *options.calls;
  const Unit axis = calls.Has(kNanoseconds) ? kNanoseconds
                    : calls.Has(kCycles)    ? kCycles
                                            : kInstructions;
  FrameNames names(subjects, calls.functions());
  Timeline timeline(axis, std::bind_front(&FrameNames::GroupOf, &names));
  ProfileFile file{
      .notes = names.problems(),
      .usage = {fmt::format("speedscope {}, or open it in Perfetto's UI or Chromium's DevTools",
                            options.file)}};
  if (options.call.empty()) {
    calls.Replay(timeline);
  } else {
    const NumberedCall call = Naming("--call", [&] { return FindCall(calls, options.call); });
    ReplayChosen(calls, {{call.id, &timeline}});
    file.notes.push_back(fmt::format("It has call {} of {}.", call.number,
                                     calls.functions()[call.id.function].Label()));
    if (!call.choice.empty()) file.notes.push_back(call.choice + ".");
  }
  timeline.Finish();
  std::ranges::move(NotesOn(timeline, axis, calls), std::back_inserter(file.notes));

  llvm::raw_string_ostream text(file.content);
  llvm::json::OStream json(text);
  json.object([&] {
    json.attribute("displayTimeUnit", "ns");
    json.attributeObject("otherData", [&] {
      json.attribute("axis", llvm::StringRef(kUnitNames[axis]));
      json.attribute("folded_calls", timeline.folded_calls);
    });
    json.attributeArray("traceEvents", [&] { EventWriter(json, timeline, axis).WriteAll(names); });
  });
  text << '\n';
  return file;
}

}  // namespace etmprof

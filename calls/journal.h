// What ran, in order. Stacks need each thread's trace in the order of time, but that is known only
// once all buffers have been read. So the decoder's workers write down the number of each path as
// it comes, in a temporary file, and the stacks are worked out from that afterwards.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "branchlist/branch_list.h"
#include "calls/time_marks.h"
#include "io/temporary_file.h"

namespace etmprof {

// An address in one of a recording's binaries, which are numbered from 1. In binary 0, it is a
// runtime address that no file is mapped at.
struct CodeAddress {
  uint32_t binary = 0;
  uint64_t address = 0;

  auto operator<=>(const CodeAddress&) const = default;
};

// One thing that a thread did.
struct TraceElement {
  enum class Kind : uint8_t {
    kPath,
    kStop,  // An exception came before the instruction at `to`.
    kLost,  // Something ran, and it is not known what.
  };

  Kind kind = Kind::kPath;
  uint32_t binary = 0;
  Path path;
  CodeAddress to;  // Unless the path ends in a gap.

  // As TimeMarks counts them.
  uint32_t atoms() const { return path.atoms.size() + (kind == Kind::kStop); }
  bool operator==(const TraceElement&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const TraceElement& p) {
    return Hash::combine(std::move(hash), p.kind, p.binary, p.path.start, p.to.address,
                         p.path.atoms.size(), p.path.atoms.empty() ? 0 : p.path.atoms.words()[0]);
  }
};

// Where a piece lies in its recording.
struct PieceOrder {
  uint64_t stream = 0;                     // One trace unit's.
  uint32_t chunk = 0, number = 0;          // The pieces of a chunk are numbered from 0.
  uint64_t since = 0, until = UINT64_MAX;  // In nanoseconds, or else in records.
  bool is_continued = false;               // It goes on exactly where the piece before it ended.
};

// What one thread ran on one CPU, with no pause, within one piece.
struct Fragment {
  enum class End : uint8_t {
    kUnknown,
    kAt,       // It was about to run `end`.
    kLeft,     // The same, just after a branch from another binary.
    kStopped,  // An exception came there.
  };
  static constexpr uint64_t kNoThread = UINT64_MAX;

  uint64_t thread = kNoThread;
  uint64_t time = 0;             // The first timestamp after its start, if the piece has one.
  uint64_t place_in_buffer = 0;  // Of its start, if CPUs share the buffer.
  CodeAddress start, end;
  uint64_t position = 0;  // In the file, where its words come first and then its marks.
  uint32_t words = 0, packed_bytes = 0, stored_bytes = 0;
  uint32_t timestamp_bytes = 0, cycle_bytes = 0;
  uint32_t losses_before = 0;  // In its piece.
  End ending = End::kUnknown;
};

class Journal {
 public:
  // An element's number, or kSpeltOut and then the element itself.
  using Word = uint32_t;
  static constexpr Word kSpeltOut = UINT32_MAX;

  struct Piece {
    PieceOrder order;
    std::vector<Fragment> fragments;
    uint32_t losses = 0;
    decltype(Fragment::place_in_buffer) end_in_buffer = 0;
  };

  // What the timestamps and cycle counts of a recording are good for.
  struct Timing {
    bool has_timestamps = false;
    bool has_unit = true;  // Then they are in nanoseconds. Otherwise they give only an order.
    uint64_t tick = 0;     // In nanoseconds.
    bool has_cycles = false;
    uint64_t cycle_threshold = 0;

    bool has_nanoseconds() const { return has_timestamps && has_unit; }
    void Add(const Timing& other);
  };

  explicit Journal(bool keeps_times = false) : keeps_times_(keeps_times) {}

  // Appends the fragment's words and marks to `stored`, as they go into the file. Words that take
  // more than `most_bytes` are compressed.
  static void Store(std::span<const Word> words, size_t most_bytes, const TimeMarks& timestamps,
                    const TimeMarks& cycles, Fragment& fragment, std::string& stored);

  // These three may be called from several threads at once.
  void NoteBinary(uint32_t number, const SectionLabel& label);
  // kSpeltOut if there is no room for it, or it is too long to come again.
  Word NumberOf(const TraceElement& element);
  void Add(Piece piece, Bytes stored, const Timing& timing);

  // The recorder lost the trace of that time.
  void NoteLostChunk(uint64_t since, uint64_t until) { lost_chunks_.emplace_back(since, until); }

  static void SpellOut(const TraceElement& element, std::vector<Word>& words);

  const std::map<uint32_t, SectionLabel>& binaries() const { return binaries_; }
  // An address filter leaves binaries that are branched to, but have no trace of their own.
  bool HasTraceIn(uint32_t binary) const { return traced_.contains(binary); }
  const std::deque<Piece>& pieces() const { return pieces_; }
  std::span<const std::pair<uint64_t, uint64_t>> lost_chunks() const { return lost_chunks_; }
  size_t elements() const { return elements_.size(); }
  bool keeps_times() const { return keeps_times_; }
  const Timing& timing() const { return timing_; }

  void Read(const Fragment& fragment, std::vector<Word>& words) const;
  // Its timestamps, and then its cycle counts.
  void ReadMarks(const Fragment& fragment, std::vector<uint8_t>& marks) const;
  const TraceElement& ElementOf(Word number) const { return elements_[number]; }
  // Moves `at` past it. The result may be in `scratch`.
  const TraceElement& ElementAt(std::span<const Word> words, size_t& at,
                                TraceElement& scratch) const;

 private:
  struct ByContent {
    size_t operator()(const TraceElement* element) const { return absl::HashOf(*element); }
    bool operator()(const TraceElement* a, const TraceElement* b) const { return *a == *b; }
  };

  const bool keeps_times_;
  Timing timing_;
  std::mutex mutex_;
  std::map<uint32_t, SectionLabel> binaries_;
  absl::flat_hash_set<uint32_t> traced_;
  std::deque<TraceElement> elements_;
  absl::flat_hash_map<const TraceElement*, Word, ByContent, ByContent> numbers_;
  std::deque<Piece> pieces_;
  std::vector<std::pair<uint64_t, uint64_t>> lost_chunks_;
  TemporaryFile spool_;
};

}  // namespace etmprof

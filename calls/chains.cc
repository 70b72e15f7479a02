#include "calls/chains.h"

#include <algorithm>
#include <map>
#include <set>

#include "calls/gaps.h"

namespace etmprof {
namespace {

using enum Fragment::End;

struct Item {
  const Fragment* fragment;
  const PieceOrder* piece;
  uint64_t time;
  uint32_t losses;  // In its stream, so far.
  bool follows_loss = false, precedes_loss = false;
  bool is_seamless = false, has_previous = false, is_taken = false;
  Item* next = nullptr;

  uint64_t stream() const { return piece->stream; }
};
using Items = std::vector<Item*>;

void Join(Item& before, Item& after) {
  before.next = &after;
  after.has_previous = true;
}

// In the order of their streams, and of each stream's own. Seamless ones are joined.
std::deque<Item> ItemsOf(const Journal& journal) {
  std::vector<const Journal::Piece*> pieces;
  for (const Journal::Piece& piece : journal.pieces()) pieces.push_back(&piece);
  std::ranges::sort(pieces, {}, [](const Journal::Piece* piece) {
    return std::tuple(piece->order.stream, piece->order.chunk, piece->order.number);
  });
  std::deque<Item> items;
  Item* last = nullptr;
  uint32_t losses = 0;
  for (uint64_t stream = 0; const Journal::Piece* piece : pieces) {
    if (std::exchange(stream, piece->order.stream) != piece->order.stream) {
      last = nullptr;
      losses = 0;
    }
    for (const Fragment& fragment : piece->fragments) {
      Item& item = items.emplace_back(&fragment, &piece->order, fragment.time,
                                      losses + fragment.losses_before);
      item.follows_loss = item.losses != (last ? last->losses : 0);
      if (last) last->precedes_loss = item.follows_loss;
      // After an exception, the thread may have run on another CPU and come back to the same place.
      item.is_seamless =
          last && last->fragment->ending != kStopped && piece->order.is_continued &&
          last->piece != item.piece && !item.follows_loss && last->fragment->ending != kUnknown &&
          last->fragment->end == fragment.start && last->fragment->thread == fragment.thread;
      if (item.is_seamless) Join(*last, item);
      last = &item;
    }
    losses += piece->losses;
    if (last) last->precedes_loss = last->losses != losses;
  }
  // The timestamp that dates a piece's end is in the next piece, or else just before that end.
  const auto lend_time = [](const Item& lender, Item& item) {
    if (!item.time && lender.stream() == item.stream() && lender.piece->chunk == item.piece->chunk)
      item.time = lender.time;
  };
  for (size_t i = items.size(); i-- > 1;) lend_time(items[i], items[i - 1]);
  for (size_t i = 1; i < items.size(); ++i) lend_time(items[i - 1], items[i]);
  return items;
}

std::vector<Items> RunsOfOneStream(const Items& items) {
  std::vector<Items> runs;
  for (Item* item : items) {
    if (runs.empty() || runs.back().back()->stream() != item->stream()) runs.emplace_back();
    runs.back().push_back(item);
  }
  return runs;
}

// CPUs that share a sink write to it as they go, and a thread takes far longer to move than its
// trace does to arrive.
std::vector<Items> InBufferOrder(Items epoch) {
  const bool is_one_buffer = std::ranges::all_of(epoch, [&](const Item* item) {
    return item->piece->chunk == epoch[0]->piece->chunk && item->fragment->place_in_buffer;
  });
  if (!is_one_buffer) return {epoch};
  std::ranges::sort(epoch, {}, [](const Item* item) { return item->fragment->place_in_buffer; });
  return RunsOfOneStream(epoch);
}

// A thread that is moved before it has run anything starts twice at one time, and at one address.
std::vector<Items> IdleStreamsFirst(const Items& epoch) {
  std::vector<Items> streams = RunsOfOneStream(epoch);
  const auto busy = std::ranges::stable_partition(streams, [](const Items& items) {
    return std::ranges::all_of(
        items, [](const Item* item) { return item->fragment->start == item->fragment->end; });
  });
  return busy.size() > 1 ? std::vector<Items>{epoch} : streams;
}

// Cuts one thread's fragments into epochs, each of which surely ran before the next.
std::vector<Items> EpochsOf(Items items) {
  const bool is_timed = std::ranges::all_of(items, &Item::time);
  const auto since = [&](const Item* item) {
    return is_timed ? std::pair(item->time, 0U) : std::pair(item->piece->since, item->piece->chunk);
  };
  std::ranges::stable_sort(items, {}, since);
  std::vector<Items> overlapping, epochs;
  uint64_t until = 0;
  for (Item* item : items) {
    if (overlapping.empty() ||
        (since(item).first >= until && since(item) != since(overlapping.back().back())))
      overlapping.emplace_back();
    overlapping.back().push_back(item);
    until = std::max(until, is_timed ? item->time : item->piece->until);
  }
  for (Items& epoch : overlapping) {
    std::ranges::sort(epoch, {}, [](const Item* item) {
      return std::tuple(item->stream(), item->piece->chunk, item->piece->number, item->fragment);
    });
    std::vector<Items> parts = InBufferOrder(std::move(epoch));
    if (is_timed && parts.size() == 1) parts = IdleStreamsFirst(parts[0]);
    std::ranges::move(parts, std::back_inserter(epochs));
  }
  return epochs;
}

bool IsOpen(const Item& item) { return !item.next && item.fragment->ending != kUnknown; }
bool HasOneStream(const Items& epoch) { return epoch.front()->stream() == epoch.back()->stream(); }
bool IsLossBetween(const Item& before, const Item& after) {
  return before.stream() == after.stream() ? before.losses != after.losses
                                           : before.precedes_loss || after.follows_loss;
}

// The order is certain. After an exception or a branch out of what is traced, the thread may well
// go on elsewhere, and the shadow stack judges that.
void JoinIfNext(Item& before, Item& after) {
  const Fragment &first = *before.fragment, &second = *after.fragment;
  if (!IsOpen(before) || after.has_previous || IsLossBetween(before, after)) return;
  const bool has_left = first.ending == kLeft && first.end.binary != second.start.binary;
  if (first.end == second.start || first.ending == kStopped || has_left) Join(before, after);
}

// Neighbours in a stream belong together, unless the thread may have left there and come back.
void JoinWithinStreams(const Items& epoch) {
  std::map<CodeAddress, std::set<uint64_t>> starts, ends;  // The streams that have one there.
  for (const Item* item : epoch) {
    if (!item->has_previous) starts[item->fragment->start].insert(item->stream());
    if (IsOpen(*item)) ends[item->fragment->end].insert(item->stream());
  }
  for (size_t i = 1; i < epoch.size(); ++i) {
    Item &before = *epoch[i - 1], &after = *epoch[i];
    const CodeAddress& place = after.fragment->start;
    if (before.stream() == after.stream() && IsOpen(before) && !after.has_previous &&
        before.fragment->end == place && !IsLossBetween(before, after) &&
        (starts[place].size() == 1 || ends[place].size() == 1))
      Join(before, after);
  }
}

// Joins an end and a start if no other is at that address.
void JoinByAddress(const Items& earlier, const Items& epoch) {
  std::map<CodeAddress, std::pair<Items, Items>> meetings;
  for (size_t i = 0; i < earlier.size(); ++i) {
    const bool is_last =
        i + 1 == earlier.size() || earlier[i + 1]->stream() != earlier[i]->stream();
    if (is_last && IsOpen(*earlier[i]))
      meetings[earlier[i]->fragment->end].first.push_back(earlier[i]);
  }
  for (Item* item : epoch) {
    if (IsOpen(*item)) meetings[item->fragment->end].first.push_back(item);
    if (!item->has_previous) meetings[item->fragment->start].second.push_back(item);
  }
  for (const auto& [place, meeting] : meetings) {
    const auto& [ends, starts] = meeting;
    if (ends.size() != 1 || starts.size() != 1) continue;
    Item &before = *ends[0], &after = *starts[0];
    // In one stream, only the first of an epoch can follow the last of the one before. In two, the
    // later one's buffer must not have been drained before the other's began.
    const bool is_possible =
        before.stream() == after.stream()
            ? before.piece->chunk < after.piece->chunk && before.piece->until <= after.piece->since
            : before.piece->chunk == after.piece->chunk || before.piece->since < after.piece->until;
    if (is_possible && !IsLossBetween(before, after)) Join(before, after);
  }
}

void JoinThread(Items items) {
  Items earlier;
  for (Items& epoch : EpochsOf(std::move(items))) {
    if (HasOneStream(epoch)) {
      for (size_t i = 1; i < epoch.size(); ++i) JoinIfNext(*epoch[i - 1], *epoch[i]);
    } else {
      JoinWithinStreams(epoch);
    }
    if (!HasOneStream(epoch)) {
      JoinByAddress(earlier, epoch);
    } else if (!earlier.empty() && HasOneStream(earlier)) {
      JoinIfNext(*earlier.back(), *epoch.front());
    } else {
      JoinByAddress(earlier, {epoch.front()});
    }
    earlier = std::move(epoch);
  }
}

}  // namespace

std::vector<Chain> ChainsOf(const Journal& journal) {
  std::deque<Item> items = ItemsOf(journal);
  std::map<uint64_t, Items> threads;
  for (Item& item : items) {
    if (item.fragment->thread != Fragment::kNoThread)
      threads[item.fragment->thread].push_back(&item);
  }
  for (auto& [thread, own] : threads) JoinThread(std::move(own));
  const Gaps gaps(journal);
  for (Item& item : items) {
    if (item.next && !item.next->is_seamless &&
        gaps.MayLieBetween(*item.piece, *item.fragment, *item.next->piece))
      std::exchange(item.next, nullptr)->has_previous = false;
  }

  std::vector<Chain> chains;
  // Addresses alone can join fragments into a ring, which the second round cuts.
  for (const bool takes_rings : {false, true}) {
    for (Item& first : items) {
      if (first.is_taken || (first.has_previous && !takes_rings)) continue;
      Chain& chain = chains.emplace_back();
      for (Item* item = &first; item && !std::exchange(item->is_taken, true); item = item->next)
        chain.push_back({item->fragment, !item->is_seamless, item->stream()});
    }
  }
  return chains;
}

std::vector<const Fragment*> FragmentsInOrder(const Journal& journal) {
  std::deque<Item> items = ItemsOf(journal);
  const bool is_timed = std::ranges::all_of(items, &Item::time);
  std::ranges::stable_sort(items, {}, [&](const Item& item) {
    return std::pair(is_timed ? item.time : item.piece->chunk,
                     is_timed ? 0 : item.fragment->place_in_buffer);
  });
  std::vector<const Fragment*> fragments(items.size());
  std::ranges::transform(items, fragments.begin(), &Item::fragment);
  return fragments;
}

}  // namespace etmprof

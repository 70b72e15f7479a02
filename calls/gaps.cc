#include "calls/gaps.h"

#include <algorithm>

namespace etmprof {

Gaps::Gaps(const Journal& journal) {
  for (const auto& [since, until] : journal.lost_chunks()) gaps_.push_back({since, until});
  for (const auto& [order, fragments, losses, end_in_buffer] : journal.pieces()) {
    if (order.is_continued || (fragments.empty() ? losses : fragments[0].losses_before) == 0)
      continue;
    const Fragment first =
        fragments.empty() ? Fragment{.place_in_buffer = end_in_buffer} : fragments[0];
    gaps_.push_back({order.since, order.until, &order, first.time, first.place_in_buffer});
  }
  std::ranges::sort(gaps_, {}, &Gap::since);
  uint64_t until = 0;
  for (Gap& gap : gaps_) gap.latest_until = until = std::max(until, gap.until);
}

bool Gaps::Gap::EndsBefore(const PieceOrder& other, const Fragment& fragment) const {
  if (until <= other.since) return true;
  if (!piece) return false;
  if (piece->chunk == other.chunk) {
    return piece->stream == other.stream ||
           (place_in_buffer && place_in_buffer <= fragment.place_in_buffer);
  }
  return time && time <= fragment.time;
}

bool Gaps::MayLieBetween(const PieceOrder& piece, const Fragment& fragment,
                         const PieceOrder& later) const {
  auto end = std::ranges::lower_bound(gaps_, later.until, {}, &Gap::since);
  for (; end != gaps_.begin() && end[-1].latest_until > piece.since; --end) {
    if (!end[-1].EndsBefore(piece, fragment)) return true;
  }
  return false;
}

}  // namespace etmprof

#include "recording/process_code.h"

#include <bit>

namespace etmprof {
namespace {

// The address in the region that ends in the most zero bits.
uint64_t RoundestIn(const Region& region) {
  if (region.first.value == 0) return 0;
  return region.last.value & -std::bit_floor((region.first.value - 1) ^ region.last.value);
}

}  // namespace

std::shared_ptr<ProcessCode> ProcessCode::Fork(uint32_t child_pid) const {
  auto child = std::make_shared<ProcessCode>(child_pid);
  child->is_excluded = is_excluded;
  child->live_ = live_;
  child->program_ = program_;
  child->inherits_dates_ = has_lost_code_ || inherits_dates_;
  return child;
}

const Region* ProcessCode::LastOverlapping(RuntimeAddress first, RuntimeAddress last) const {
  const auto after = live_->upper_bound(last);
  if (after == live_->begin()) return nullptr;
  const Region& region = std::prev(after)->second.region;
  return region.last >= first ? &region : nullptr;
}

ProcessCode::Live& ProcessCode::OwnMappings() {
  if (live_.use_count() > 1) {
    copied_mappings_ += live_->size();
    live_ = std::make_shared<Live>(*live_);
  }
  return *live_;
}

void ProcessCode::CorrectOwner(RuntimeAddress first, const Owner& owner) {
  OwnMappings().at(first).region.owner = owner;
}

size_t ProcessCode::Unmap(RuntimeAddress first, RuntimeAddress last, Time time) {
  Live& live = OwnMappings();
  auto next = live.upper_bound(first);
  if (next != live.begin() && std::prev(next)->second.region.last >= first) --next;
  size_t ended = 0;
  for (; next != live.end() && next->first <= last; ++ended) {
    const auto [old, life] = next->second;
    next = live.erase(next);
    if (old.first < first) live[old.first] = {{old.first, {first.value - 1}, old.owner}, life};
    if (old.last > last) live[last + 1] = {{last + 1, old.last, old.owner}, life};
    Bury({{std::max(first, old.first), std::min(last, old.last), old.owner}, {life.since, time}});
  }
  return ended;
}

void ProcessCode::Map(const Region& region, Time time) {
  if (!program_) program_ = region.owner.binary;
  // Until some code has gone, an address has had one owner at most, so its date does not matter.
  // That also places trace whose mapping comes later in a file without times.
  (*live_)[region.first] = {region, {.since = has_lost_code_ ? time : Time()}};
}

void ProcessCode::Bury(const Mapping& mapping) {
  const uint64_t roundest = RoundestIn(mapping.region);
  deaths_.emplace(mapping.life.until, dead_.insert({{roundest, mapping.life.until}, mapping}));
  dead_roundness_ |= roundest & -roundest;
  ++dead_boundaries_[mapping.region.first];
  ++dead_boundaries_[mapping.region.last + 1];
  has_lost_code_ = true;
}

void ProcessCode::ForgetUntil(Time time) {
  for (; !deaths_.empty() && deaths_.begin()->first <= time; deaths_.erase(deaths_.begin())) {
    forgotten_until_ = std::max(forgotten_until_, deaths_.begin()->first);
    const Region region = dead_.extract(deaths_.begin()->second).mapped().region;
    for (const RuntimeAddress boundary : {region.first, region.last + 1}) {
      if (--dead_boundaries_[boundary] == 0) dead_boundaries_.erase(boundary);
    }
  }
}

void ProcessCode::Look(TimeWindow window, Sighting& sighting) const {
  const auto after = live_->upper_bound(sighting.address);
  if (after != live_->end()) sighting.Bound(after->first);
  if (after != live_->begin()) {
    const Mapping& mapping = std::prev(after)->second;
    sighting.Bound(mapping.region.first);
    sighting.Bound(mapping.region.last + 1);
    if (mapping.region.Contains(sighting.address) && mapping.life.Meets(window)) {
      sighting.See(OwnerOf(mapping));
      if (mapping.life.since <= window.since) return;  // Nothing else can have been there.
    }
  }
  constexpr RuntimeAddress kKernelHalf{uint64_t{1} << 63};
  if (window.since < forgotten_until_) {
    sighting.Bound(kKernelHalf);
    if (sighting.address < kKernelHalf) sighting.See({.loss = Loss::kAmbiguous});
  }
  if (!dead_.empty()) LookAmongDead(window, sighting);
}

// An address can be in a region only if it agrees with the region's roundest address above that
// one's lowest set bit, so there is one key to try for each bit. The mappings under a key all held
// that address, so they followed one another in time.
void ProcessCode::LookAmongDead(TimeWindow window, Sighting& sighting) const {
  const auto after = dead_boundaries_.upper_bound(sighting.address);
  if (after != dead_boundaries_.end()) sighting.Bound(after->first);
  if (after != dead_boundaries_.begin()) sighting.Bound(std::prev(after)->first);

  const auto look_under = [&](uint64_t roundest) {
    for (auto entry = dead_.upper_bound({roundest, window.since});
         entry != dead_.end() && entry->first.first == roundest && entry->second.life.Meets(window);
         ++entry) {
      if (entry->second.region.Contains(sighting.address)) sighting.See(OwnerOf(entry->second));
      if (sighting.owner && sighting.owner->loss == Loss::kAmbiguous) return;
    }
  };
  look_under(0);
  for (uint64_t bits = dead_roundness_; bits; bits &= bits - 1) {
    const uint64_t bit = bits & -bits;
    look_under((sighting.address.value & -bit) | bit);
  }
}

}  // namespace etmprof

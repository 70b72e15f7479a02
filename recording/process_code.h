#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>

#include "recording/region.h"
#include "recording/timeline.h"

namespace etmprof {

// What is found at one address, and the stretch around it in which the same would be found.
struct Sighting {
  RuntimeAddress address;
  RuntimeAddress first{0}, last{UINT64_MAX};
  std::optional<Owner> owner;

  // Something may change between `boundary` and the address before it.
  void Bound(RuntimeAddress boundary) {
    if (boundary <= address) first = std::max(first, boundary);
    if (boundary > address) last = std::min(last, {boundary.value - 1});
  }
  void See(const Owner& seen) {
    owner = !owner || owner == seen ? seen : Owner{.loss = Loss::kAmbiguous};
  }
};

// One program's code through time. An exec starts another.
class ProcessCode {
 public:
  explicit ProcessCode(uint32_t pid, Time forgotten_until = {})
      : pid(pid), forgotten_until_(forgotten_until) {}

  const uint32_t pid;
  bool is_excluded = false;

  std::shared_ptr<ProcessCode> Fork(uint32_t child_pid) const;
  // How many mappings the next change must copy, since a fork shares them.
  size_t shared_mappings() const { return live_.use_count() > 1 ? live_->size() : 0; }
  size_t copied_mappings() const { return copied_mappings_; }

  // The first binary that it mapped.
  const TracedBinary* program() const { return program_; }

  // Of the mappings that are there now. Null if there is none.
  const Region* LastOverlapping(RuntimeAddress first, RuntimeAddress last) const;
  // Returns how many mappings it ended.
  size_t Unmap(RuntimeAddress first, RuntimeAddress last, Time time);
  // Nothing may be there.
  void Map(const Region& region, Time time);
  // The mapping that starts there has been this owner's all along.
  void CorrectOwner(RuntimeAddress first, const Owner& owner);

  // Drops the mappings that ended by then. A window that they could have been in is ambiguous.
  void ForgetUntil(Time time);

  // Whether its code has only ever been added to, so that the time makes no difference.
  bool is_timeless() const {
    return !has_lost_code_ && !inherits_dates_ && forgotten_until_ == Time();
  }
  void Look(TimeWindow window, Sighting& sighting) const;

 private:
  struct Mapping {
    Region region;
    TimeWindow life;
  };
  using Live = std::map<RuntimeAddress, Mapping>;
  // By the roundest address in each, and then by when it ended.
  using Dead = std::multimap<std::pair<uint64_t, Time>, Mapping>;

  Live& OwnMappings();
  void Bury(const Mapping& mapping);
  void LookAmongDead(TimeWindow window, Sighting& sighting) const;
  Owner OwnerOf(const Mapping& mapping) const {
    return is_excluded ? Owner() : mapping.region.owner;
  }

  std::shared_ptr<Live> live_ = std::make_shared<Live>();
  const TracedBinary* program_ = nullptr;
  size_t copied_mappings_ = 0;
  Dead dead_;
  std::multimap<Time, Dead::iterator> deaths_;
  std::map<RuntimeAddress, size_t> dead_boundaries_;  // With how many mappings have each.
  uint64_t dead_roundness_ = 0;                       // The lowest set bit of each key of `dead_`.
  bool has_lost_code_ = false, inherits_dates_ = false;
  Time forgotten_until_;
};

}  // namespace etmprof

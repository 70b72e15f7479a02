#include "branchlist/graded_losses.h"

#include <algorithm>
#include <numeric>

namespace etmprof {
namespace {

// How much the recordings had, in one of the units that notes have.
double WholeOf(std::string_view unit, const BranchList& list, const Losses& losses) {
  if (unit == "times") return 0;  // Nothing says how long each was.
  if (unit == "bytes") return list.totals.trace_bytes;
  if (unit == "paths") return PathsIn(list);
  double whole = 0;
  for (const auto& [cause, count] : losses.Rows()) whole += cause.unit == unit ? count : 0;
  for (const Section& section : list.sections())
    whole += unit == "instructions" ? section.instructions
             : unit == "ranges"     ? Sum(section.ranges)
                                    : 0;
  return whole;
}

}  // namespace

uint64_t PathsIn(const BranchList& list) {
  uint64_t paths = list.totals.losses.Paths();
  for (const Section& section : list.sections()) AddTo(paths, section.AllPaths());
  // The totals has those of binaries that a filter left out too.
  return std::max(paths, list.totals.paths);
}

double ShareOfLoss(const LossInfo& cause, uint64_t count, const BranchList& list) {
  const double whole = WholeOf(cause.unit, list, list.TotalLosses());
  return whole ? std::min(1.0, count / whole) : 0;
}

std::vector<GradedLoss> GradedLosses(const BranchList& list) {
  constexpr double kLargeShare = 0.1;
  const Losses losses = list.TotalLosses();
  std::vector<GradedLoss> rows;
  std::vector<double> shares;
  for (const auto& [cause, count] : losses.Rows()) {
    rows.push_back({cause, count});
    shares.push_back(cause.severity == Severity::kNote ? ShareOfLoss(cause, count, list) : 0);
  }
  // Where only several notes together take that much, the largest speaks for them.
  if (std::accumulate(shares.begin(), shares.end(), 0.0) < kLargeShare) return rows;
  const double least = std::min(kLargeShare, std::ranges::max(shares));
  for (size_t i = 0; i < rows.size(); ++i) {
    if (shares[i] < least) continue;
    rows[i].cause.severity = Severity::kWarning;
    rows[i].large_share = shares[i];
  }
  return rows;
}

}  // namespace etmprof

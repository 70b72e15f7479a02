#include "recording/copied_code.h"

namespace etmprof {
namespace {

constexpr uint64_t kHugePage = 2 << 20;  // The larger sizes are multiples of it.

bool IsHugePages(RuntimeAddress first, RuntimeAddress last) {
  return first.value % kHugePage == 0 && (last.value + 1) % kHugePage == 0;
}

}  // namespace

bool ReplacesWithCopy(const ProcessCode& process, RuntimeAddress first, RuntimeAddress last) {
  const Region* code = process.LastOverlapping(first, last);
  if (!code || !code->owner.binary) return false;
  if (code->owner.binary == process.program()) return true;  // That is never unloaded.
  return IsHugePages(first, last) && first.value / kHugePage >= code->first.value / kHugePage &&
         last.value / kHugePage <= code->last.value / kHugePage;
}

std::optional<Owner> OwnerOfCopy(const Region& anonymous, const Region& code) {
  if (anonymous.owner.loss != Loss::kNoFile || !code.owner.binary ||
      !IsHugePages(anonymous.first, anonymous.last))
    return std::nullopt;
  // The loader keeps all of a file's span for it, and data follows its code.
  const bool is_in_span = code.last + 1 == anonymous.first ||
                          (anonymous.last + 1 == code.first &&
                           code.owner.InSection(code.first) >= code.first - anonymous.first);
  return is_in_span ? std::optional(code.owner) : std::nullopt;
}

}  // namespace etmprof

// What depends on the kind of row, done for every table of a section.
#pragma once

#include <functional>
#include <string>

#include "branchlist/branch_stack.h"

namespace etmprof {

namespace proto {
class Section;
}

void StoreTables(const Section& section, proto::Section& out);
// Throws if they are damaged.
void LoadTables(const proto::Section& in, Section& section);

// A line for each row, as `dump` prints it.
std::string TablesText(const Section& section);

// Moves each count to the place of its addresses, which may be in `from` itself. A range or path
// that has no place is a mismatch.
using PlaceOf = std::function<Place(uint64_t)>;
void MoveCounts(Section& from, const PlaceOf& place_of);

// Throws unless it holds, and says that the branch list is damaged.
void RequireIntact(bool holds, std::string_view otherwise);
void RequireBuildId(std::string_view id);  // Or none.

}  // namespace etmprof

// Numbers, names and lists, as people read them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "binary/demangle.h"

namespace etmprof {

template <class Row>
std::span<const Row> FirstOf(const std::vector<Row>& rows, size_t most) {
  return std::span(rows).first(std::min(rows.size(), most));
}

// "1,234"
std::string Grouped(uint64_t count);
// " 12.3%", or a dash as wide if there is no whole.
std::string Percent(double part, double whole);
// The last line of a table that was cut.
std::string AndMore(size_t rows);

// "1,234 paths", "1 path"
std::string Quantity(uint64_t count, std::string_view plural);

// A long C++ name without its template arguments and parameters, and fit to print.
std::string ShortName(std::string_view name);

}  // namespace etmprof

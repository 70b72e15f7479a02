#pragma once

#include <functional>
#include <set>

#include "io/input_file.h"

namespace etmprof {

// Prints a line for each record of a perf.data file, in the file's order. With `cpus`, only for
// those that one of them wrote.
void ListPerfRecords(InputFile input, const std::set<uint32_t>& cpus,
                     const std::function<void(std::string_view)>& print);

}  // namespace etmprof

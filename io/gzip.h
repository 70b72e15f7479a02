#pragma once

#include <string>
#include <string_view>

namespace etmprof {

// The same bytes always give the same file. They must be under 2 GiB.
std::string Gzip(std::string_view bytes);

}  // namespace etmprof

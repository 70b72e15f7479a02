#include "cli/listing_flags.h"

#include <fmt/format.h>

#include "cli/read_flags.h"

namespace etmprof {

void AddListing(CLI::App& command, ListingFlags& flags) {
  command.add_option("--html", flags.html, "Write one self-contained page")->type_name("FILE");
  AddRepeatable(command, "--source-dir", "DIR", flags.source_folders,
                "Where source is, if it has moved; repeatable")
      ->group(kMore);
  command
      .add_option_function<size_t>(
          "--top", [&flags](size_t rows) { flags.given_rows = flags.rows = rows; },
          fmt::format("Rows in each table (default: {}); in a page, functions with code",
                      flags.rows))
      ->type_name("N")
      ->check(CLI::Range(1, INT32_MAX).description(""));
  command.add_flag("--json", flags.json, "Print everything as JSON");
}

}  // namespace etmprof

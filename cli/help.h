#pragma once

#include <CLI/CLI.hpp>

namespace etmprof {

// The group of flags that --help only names, and --help-all explains.
inline constexpr const char* kMore = "More options";

// Help that starts with an example and fits a screen. An app's description is its example, a
// newline, and one line about it.
class Help : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override;
};

}  // namespace etmprof

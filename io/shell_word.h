#pragma once

#include <string>
#include <string_view>

namespace etmprof {

// The text as one word for a POSIX shell, quoted only if need be.
inline std::string ShellWord(std::string_view text) {
  constexpr std::string_view kPlain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._+/@:,-";
  if (!text.empty() && text.find_first_not_of(kPlain) == text.npos) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('\'')" : std::string_view(&c, 1);
  return quoted + "'";
}

}  // namespace etmprof

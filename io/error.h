#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace etmprof {

// What library code throws when it cannot go on. The message gives the cause and the next step;
// whoever opened the file puts its name in front. Lost trace is not an error: see loss.h.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The reader of the output went away, as `head` does.
class ClosedPipe : public Error {
 public:
  using Error::Error;
};

// The same for trouble that is not one input's own, such as a full disk. Passing over the input
// would lose sound data, so nothing that tolerates an Error catches this.
class Fatal : public std::runtime_error {
 public:
  template <class... Args>
  explicit Fatal(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// Runs `work`, and puts the name in front of any error.
template <class Work>
auto Naming(std::string_view name, const Work& work) {
  try {
    return work();
  } catch (const ClosedPipe&) {
    throw;
  } catch (const Error& error) {
    throw Error("{}: {}", name, error.what());
  } catch (const Fatal& error) {
    throw Fatal("{}: {}", name, error.what());
  }
}

}  // namespace etmprof

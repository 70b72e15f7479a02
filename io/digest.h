#pragma once

#include <array>
#include <optional>
#include <string>

#include "io/bytes.h"

namespace etmprof {

// Tells files apart by their content. It is no defence against someone who makes two collide.
struct Digest {
  std::array<uint64_t, 2> words;

  static Digest Of(const SharedBytes& bytes);
  static std::optional<Digest> FromText(std::string_view hexadecimal);
  std::string Text() const;

  auto operator<=>(const Digest&) const = default;
};

// Gives the same digest of bytes that come a few at a time.
class Digester {
 public:
  void Add(Bytes bytes);
  uint64_t size() const { return size_; }
  Digest Finish() const;

 private:
  std::string hashes_, unhashed_;
  uint64_t size_ = 0;
};

}  // namespace etmprof

#pragma once

#include <atomic>
#include <cstdint>
#include <span>

namespace etmprof {

// A temporary file with no name, for what is too large to hold. Safe to use from several threads.
class Spool {
 public:
  Spool();
  ~Spool();
  Spool(const Spool&) = delete;

  // Returns where the bytes are.
  uint64_t Append(std::span<const std::byte> bytes);
  void Read(uint64_t position, std::span<std::byte> bytes) const;

 private:
  int descriptor_ = -1;
  std::atomic<uint64_t> size_ = 0;
};

}  // namespace etmprof

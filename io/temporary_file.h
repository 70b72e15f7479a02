#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace etmprof {

// A file in $TMPDIR that only its owner can read, for what is too large to hold. Safe to use from
// several threads. Its failures are Fatal.
class TemporaryFile {
 public:
  // One with a name stays until the caller removes it.
  enum class Name { kNone, kKept };

  explicit TemporaryFile(Name name = Name::kNone);
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;

  int descriptor() const { return descriptor_; }
  const std::string& path() const { return path_; }

  // Returns where the bytes are.
  uint64_t Append(std::span<const std::byte> bytes);
  void Read(uint64_t position, std::span<std::byte> bytes) const;

 private:
  std::string path_;
  int descriptor_ = -1;
  std::atomic<uint64_t> size_ = 0;
};

}  // namespace etmprof

#pragma once

#include <cstdio>
#include <filesystem>

#include "io/bytes.h"
#include "io/digest.h"

namespace etmprof {

// Maps a regular file. Anything else is refused, so that a path found inside an input can never
// make us wait on a FIFO or a device.
SharedBytes MapFile(const std::filesystem::path& path);

// Gives back the memory that reading part of a mapped file took. The bytes stay readable.
void ReleasePages(const SharedBytes& bytes);

// An input read front to back: a mapped file or buffer, whose bytes are shared, or a pipe.
class InputFile {
 public:
  // "-" is standard input.
  static InputFile Open(const std::filesystem::path& path);
  explicit InputFile(SharedBytes whole) : ahead_(std::move(whole)) {}

  bool is_pipe() const { return pipe_ != nullptr; }

  // Of all that has been read from a pipe. Null for a file.
  std::shared_ptr<const Digester> digester() const { return digester_; }

  // Each gives fewer bytes than `size` only at the end of the input.
  Bytes Peek(size_t size);
  SharedBytes Read(size_t size);
  // A long pipe goes to a nameless temporary file, so that it takes no memory.
  SharedBytes ReadToEnd();

 private:
  SharedBytes ahead_;
  std::shared_ptr<FILE> pipe_;
  std::shared_ptr<Digester> digester_;
};

}  // namespace etmprof

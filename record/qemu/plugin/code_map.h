// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
//
// Which file the guest's code is from. QEMU maps the guest's files into its own address space.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

namespace etmprof::qemu {

struct Mapping {
  uint64_t start, end, offset;
  std::string file;           // Empty for generated code.
  std::string device, inode;  // Another file may take its name.
  // The trace adds this to its addresses. When other code takes a mapping's place, as after
  // dlclose, that gets another tag, so that an address has one owner for good.
  uint64_t tag = 0;
};

class CodeMap {
 public:
  // The mapping of a guest's address, which is at `host` in this process. `is_new` says whether the
  // recorder has yet to be told of it.
  const Mapping& At(uint64_t address, uint64_t host, bool& is_new);
  const std::vector<Mapping>& all() const { return all_; }

  // Only this may be called from several threads.
  void NoteChange() { is_stale_ = true; }

 private:
  std::vector<Mapping> all_;
  std::vector<size_t> current_;
  std::atomic<bool> is_stale_ = false;
};

}  // namespace etmprof::qemu

#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "binary/code.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// Gives a binary's code by the addresses of its section, if the binary is at hand.
using CodeSource = std::function<std::optional<Code>(const SectionLabel&)>;

// A binary that a recording names. Most never run, so its code is looked for only when asked.
class TracedBinary {
 public:
  TracedBinary(uint32_t index, SectionLabel label, CodeSource source)
      : index_(index), label_(std::move(label)), source_(std::move(source)) {}

  uint32_t index() const { return index_; }  // Counts up from 0 within the recording.
  const SectionLabel& label() const { return label_; }

  // Null if the binary is not at hand. Safe to call from several threads.
  const Code* code() const {
    std::call_once(looked_, [this] { code_ = source_(label_); });
    return code_ ? &*code_ : nullptr;
  }

  // The kernel's and its modules' paths wait until all are known, since they resolve together.
  const Code* code_for_paths() const { return label_.role == Role::kUser ? code() : nullptr; }

 private:
  const uint32_t index_;
  const SectionLabel label_;
  const CodeSource source_;
  mutable std::once_flag looked_;
  mutable std::optional<Code> code_;
};

}  // namespace etmprof

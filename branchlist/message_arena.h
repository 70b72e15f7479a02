#pragma once

#include <google/protobuf/arena.h>

#include "io/compression.h"

namespace etmprof {

// Memory for messages that were inflated. An empty submessage takes two bytes in a file and a
// hundred in memory, so a limit on inflated bytes alone would let a tiny file take gigabytes. Only
// one may exist on a thread at a time.
class MessageArena {
 public:
  explicit MessageArena(size_t compressed_size) : arena_(Options(compressed_size)) {}

  // Null if the bytes are no such message.
  template <class Message>
  const Message* Parse(Bytes bytes) {
    auto* message = google::protobuf::Arena::CreateMessage<Message>(&arena_);
    const bool is_whole =
        bytes.size() <= kMaxInflatedBytes && message->ParseFromArray(bytes.data(), bytes.size());
    return is_whole ? message : nullptr;
  }

 private:
  static google::protobuf::ArenaOptions Options(size_t compressed_size) {
    budget_ = InflationBudget::ForMessages(compressed_size);
    google::protobuf::ArenaOptions options;
    options.max_block_size = 256 << 10;
    options.block_alloc = [](size_t size) {
      budget_.Spend(size);
      return ::operator new(size);
    };
    options.block_dealloc = [](void* block, size_t) { ::operator delete(block); };
    return options;
  }

  // Protobuf gives its allocator no argument that could carry this.
  static inline thread_local InflationBudget budget_ = InflationBudget::ForMessages(0);
  google::protobuf::Arena arena_;
};

}  // namespace etmprof

// Android maps a library straight from its APK. simpleperf then usually records the library, as
// APK!/MEMBER. Other recorders, and simpleperf at times, give the APK and an offset in it.
#pragma once

#include "binary/symdir_index.h"

namespace etmprof {

// Null if no library has that offset.
inline const PackedLibrary* LibraryAt(const std::vector<PackedLibrary>& libraries,
                                      uint64_t offset) {
  for (const PackedLibrary& library : libraries) {
    if (offset - library.offset < library.size) return &library;
  }
  return nullptr;
}

}  // namespace etmprof

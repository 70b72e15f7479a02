// Android maps a library straight from its APK. simpleperf then usually records the library, as
// APK!/MEMBER. Other recorders, and simpleperf at times, give the APK and an offset in it.
#pragma once

#include "binary/symdir_index.h"
#include "branchlist/branch_list.h"
#include "io/archive.h"

namespace etmprof {

inline bool IsWholeApk(const SectionLabel& label) {
  return label.kind == AddressKind::kFileOffset && label.path.ends_with(".apk");
}

// Null if no library has that offset.
inline const PackedLibrary* LibraryAt(const std::vector<PackedLibrary>& libraries,
                                      uint64_t offset) {
  for (const PackedLibrary& library : libraries) {
    if (offset - library.offset < library.size) return &library;
  }
  return nullptr;
}

inline SectionLabel LabelOf(const std::string& apk, const PackedLibrary& library) {
  return {MemberPath(apk, library.member), library.build_id};
}

}  // namespace etmprof

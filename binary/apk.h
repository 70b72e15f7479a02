// Android maps a library straight from its APK. simpleperf then usually records the library, as
// APK!/MEMBER. Other recorders, and simpleperf at times, give the APK and an offset in it. An APK
// has no build id, so it is told by its package.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "io/bytes.h"

namespace etmprof {

// A library that is stored in an APK as it is, so that it can be mapped from there.
struct PackedLibrary {
  std::string member;
  uint64_t offset;
  uint64_t size;
  std::string build_id;

  bool operator==(const PackedLibrary&) const = default;
};

struct Apk {
  std::filesystem::path path;
  std::string package;  // Empty if it has no manifest.
  std::vector<PackedLibrary> libraries;

  // Null if no library has that offset.
  const PackedLibrary* LibraryAt(uint64_t offset) const;

  // Whether it is surely not what a device has at that path.
  bool IsOtherAppThan(const std::filesystem::path& recorded_apk) const;
};

// From AndroidManifest.xml, in the binary form that an APK has. Empty if it is damaged.
std::string PackageIn(Bytes manifest);

// Android installs an app in a folder named PACKAGE-SUFFIX.
std::string AppOf(const std::filesystem::path& apk);

struct ApkMatch {
  const Apk* apk = nullptr;
  // False if only its name matches, and every app has a file of that name.
  bool is_certain = false;
  std::vector<std::string> rivals;  // Two files that match equally well. Then none is taken.

  auto operator<=>(const ApkMatch&) const = default;
};

// Of APKs that all have the recorded file's name.
ApkMatch MatchApk(std::span<const Apk* const> namesakes, const std::filesystem::path& recorded_apk);

}  // namespace etmprof

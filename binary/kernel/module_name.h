#pragma once

#include <filesystem>
#include <string>

namespace etmprof {

// As the kernel knows it: "snd_pcm" for /lib/modules/snd-pcm.ko.xz, and for [snd_pcm].
std::string ModuleName(const std::filesystem::path& path);

// Whether the name ends in .ko.gz, .ko.xz or .ko.zst.
bool IsCompressedModule(const std::filesystem::path& path);

}  // namespace etmprof

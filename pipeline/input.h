#pragma once

#include <filesystem>
#include <functional>

#include "io/digest.h"
#include "io/input_file.h"

namespace etmprof {

// One recording or branch list: a file, a snapshot's folder, or a member of an archive.
struct Input {
  std::filesystem::path path;     // ARCHIVE!/MEMBER for a member.
  std::optional<InputFile> file;  // Absent for a snapshot, and with a `problem`.
  std::string problem;            // Why it cannot be opened.
  size_t parts_of_device = 1;     // How many inputs its device's report has.

  // Of its bytes, or of a snapshot's files. Absent for an empty file, and for a pipe, which can be
  // read only once.
  std::optional<Digest> DigestOfContent();
};

// Takes the input at the path or, if that is an archive, each one in it. "-" is standard input.
void OpenInputs(
    const std::filesystem::path& path, const std::function<void(Input)>& take,
    const std::function<void(const std::string&)>& on_hidden = [](const auto&) {});

bool IsArchiveMember(const std::filesystem::path& path);
// Takes each branch list that is in the same folder or archive.
void ForEachListBeside(const std::filesystem::path& path, const std::function<void(Bytes)>& take);

// For a name in a folder or an archive.
bool MayBeInput(const std::filesystem::path& name);
// Such a name is often that of an upload that is still under way. etmprof's own files are not
// meant.
bool IsHidden(const std::filesystem::path& name);

}  // namespace etmprof

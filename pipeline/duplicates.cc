#include "pipeline/duplicates.h"

#include <llvm/ADT/StringExtras.h>

#include "branchlist/blist_file.h"
#include "io/error.h"
#include "io/file_id.h"
#include "pipeline/input_list.h"

namespace etmprof {

Duplicates::Duplicates(const Request& request) : keeps_duplicates_(request.keeps_duplicates) {
  for (const std::string& path : request.digests_to_skip) {
    const bool is_folder = std::filesystem::is_directory(path);
    for (const NamedInput& file : ExpandInputs({{path}}, [](const auto&) {}).inputs) {
      if (!FileId::Of(file.path) || !IsBlist(MapFile(file.path).view)) {
        if (!is_folder) ReadDigests(file.path);
        continue;
      }
      Naming(file.path, [&] {
        Input list{file.path, InputFile::Open(file.path)};
        const SharedBytes bytes = InputFile(*list.file).ReadToEnd();
        const auto no_section = [](const SectionLabel&) { return false; };
        ParseBlist(bytes.view, no_section);
        for (const CutRecording& cut : ReadCutRecordings(bytes.view, no_section))
          skipped_.Add(Holdings::Of(cut.id));
        skipped_.Add(*IdentityOf(list).holdings);
      });
    }
  }
}

void Duplicates::ReadDigests(const std::string& file) {
  constexpr size_t kDigitsOfId = 16;
  for (const std::string& line : ReadListFile(file)) {
    const std::string word = line.substr(0, line.find_first_of(" \t"));
    if (uint64_t id = 0; word.size() == kDigitsOfId && llvm::to_integer(word, id, 16)) {
      skipped_.Add(Holdings::Of(id));
    } else if (const auto digest = Digest::FromText(word)) {
      skipped_digests_.insert(*digest);
    } else {
      throw Error("{}: '{}' does not start with a digest. Make it with `etmprof dump --digests`",
                  file, line);
    }
  }
}

Duplicates::Identity Duplicates::IdentityOf(Input& input) {
  Identity identity;
  if (input.file && !input.file->is_pipe()) {
    const SharedBytes file = InputFile(*input.file).ReadToEnd();
    identity.holdings = ReadHoldings(file.view);
    identity.has_cuts = HasCutRecordings(file.view);
  }
  if (identity.holdings) {
    folders_.Complete(*identity.holdings, std::bind_front(ForEachListBeside, input.path));
  } else {
    identity.digest = input.DigestOfContent();
    if (identity.digest) identity.holdings = Holdings::Of(RecordingIdOf(*identity.digest));
  }
  return identity;
}

bool Duplicates::IsSkipped(Input& input, Identity& identity) const {
  if (skipped_digests_.empty()) return false;
  if (!identity.digest) identity.digest = input.DigestOfContent();
  return identity.digest && skipped_digests_.contains(*identity.digest);
}

// The lists of one folder have the same recordings, but no binary in common.
bool Duplicates::StartReading(const Holdings& holdings) {
  constexpr size_t kMostAtOnce = 1 << 16;
  if (std::exchange(folder_being_read_, holdings.folder_id) != holdings.folder_id ||
      being_read_.size() > kMostAtOnce)
    return being_read_.empty() && StartReading(holdings);
  if (holdings.folder_id)
    return being_read_.insert(std::hash<std::string>()(holdings.build_key)).second;
  bool is_alone = true;
  for (const HeldRecording& recording : *holdings.recordings)
    is_alone &= being_read_.insert(recording.id).second;
  return is_alone;
}

Duplicates::Verdict Duplicates::VerdictOn(const Holdings& holdings, bool may_be_skipped) {
  if (keeps_duplicates_) return {};
  const std::scoped_lock lock(mutex_);
  return {held_.OverlapWith(holdings), may_be_skipped ? skipped_.OverlapWith(holdings) : Overlap()};
}

void Duplicates::Remember(const Holdings& holdings) {
  const std::scoped_lock lock(mutex_);
  held_.Add(holdings);
}

}  // namespace etmprof

#include "profile/gcov_file.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "binary/function_name.h"
#include "branchlist/count.h"
#include "io/byte_reader.h"

namespace etmprof {
namespace {

constexpr uint32_t kMagic = 0x67636461, kSummaryTag = 0xa8000000, kNamesTag = 0xaa000000,
                   kFunctionsTag = 0xac000000, kModulesTag = 0xae000000;

class GcovWriter {
 public:
  explicit GcovWriter(bool is_version3) : is_version3_(is_version3) { IndexOf(""); }

  void Add(const std::string& name, const FunctionProfile& function) {
    ++functions_;
    if (!function.file.empty()) file_of_[name] = function.file;
    most_entries_ = std::max(most_entries_, Signed(function.head));
    AppendValues(body_, Signed(function.head));
    if (is_version3_) AppendValues(body_, uint64_t{0});  // When it first ran is not known.
    AddInstance(name, function);
  }

  std::string Finish() {
    constexpr uint32_t kNoLength = 0, kNoSourceFile = UINT32_MAX;
    std::string file;
    AppendValues(file, kMagic, is_version3_ ? 3U : 2U, 0U);
    if (is_version3_) AppendSummary(file);
    AppendValues(file, kNamesTag, kNoLength);
    std::map<std::string, uint32_t> sources;
    for (const auto& entry : file_of_) sources[entry.second];
    if (is_version3_) AppendValues(file, static_cast<uint32_t>(sources.size()));
    for (uint32_t number = 0; auto& [source, own] : sources) {
      own = number++;
      if (is_version3_) AppendText(file, source);
    }
    AppendValues(file, static_cast<uint32_t>(names_.size()));
    for (const std::string* name : names_) {
      AppendText(file, *name);
      if (is_version3_)
        AppendValues(file, file_of_.contains(*name) ? sources[file_of_[*name]] : kNoSourceFile);
    }
    AppendValues(file, kFunctionsTag, kNoLength, functions_);
    file += body_;
    AppendValues(file, kModulesTag, kNoLength, 0U);
    return file;
  }

 private:
  static void AppendText(std::string& file, const std::string& text) {
    AppendValues(file, static_cast<uint32_t>(text.size() + 1));
    file.append(text).push_back('\0');
  }
  // GCC's counts are signed, and it adds them up.
  static uint64_t Signed(uint64_t count) { return std::min(count, uint64_t{1} << 56); }
  static uint32_t Packed(Location at) { return at.line_offset << 16 | at.discriminator; }

  uint32_t IndexOf(const std::string& name) {
    const auto [entry, is_new] = indexes_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(&entry->first);
    return entry->second;
  }

  void AddInstance(const std::string& name, const FunctionProfile& function) {
    constexpr uint32_t kIndirectCallTargets = 7;
    AppendValues(body_, IndexOf(name), static_cast<uint32_t>(function.lines.size()),
                 static_cast<uint32_t>(function.inlined.size()));
    for (const auto& [at, line] : function.lines) {
      counts_.push_back(Signed(line.count));
      AppendValues(body_, Packed(at), static_cast<uint32_t>(line.call_targets.size()),
                   counts_.back());
      for (const auto& [callee, count] : line.call_targets)
        AppendValues(body_, kIndirectCallTargets, uint64_t{IndexOf(callee)}, Signed(count));
    }
    for (const auto& [site, callee] : function.inlined) {
      AppendValues(body_, Packed(site.first));
      AddInstance(site.second, callee);
    }
  }

  // For each share of execution, in millionths: the least count within it, and how many are.
  void AppendSummary(std::string& file) {
    constexpr auto kShares =
        std::to_array<uint32_t>({10000, 100000, 200000, 300000, 400000, 500000, 600000, 700000,
                                 800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999});
    std::ranges::sort(counts_, std::greater());
    uint64_t total = 0, sum = 0, taken = 0;
    for (const uint64_t count : counts_) AddTo(total, count);
    AppendValues(file, kSummaryTag, total, counts_.empty() ? 0 : counts_[0], most_entries_,
                 uint64_t{counts_.size()}, uint64_t{functions_}, uint64_t{kShares.size()});
    for (const uint32_t share : kShares) {
      while (__uint128_t{sum} * 1000000 < __uint128_t{total} * share) AddTo(sum, counts_[taken++]);
      AppendValues(file, share, taken ? counts_[taken - 1] : 0, taken);
    }
  }

  const bool is_version3_;
  std::map<std::string, uint32_t> indexes_;
  std::vector<const std::string*> names_;
  std::map<std::string, std::string> file_of_;
  std::string body_;
  uint32_t functions_ = 0;
  uint64_t most_entries_ = 0;
  std::vector<uint64_t> counts_;
};

class GcovReader {
 public:
  explicit GcovReader(Bytes file) : in_(file, "the profile") {}

  SourceProfile Read() {
    const uint32_t version = in_.Skip(4).U32();
    if (version != 2 && version != 3) RefuseAsDamaged();
    const bool is_version3 = version == 3;
    in_.Skip(4);
    if (is_version3) {
      Expect(kSummaryTag).Skip(5, sizeof(uint64_t));
      in_.Skip(in_.U64(), sizeof(uint32_t) + 2 * sizeof(uint64_t));
    }

    Expect(kNamesTag).Skip(4);
    for (uint32_t files = is_version3 ? in_.U32() : 0; files > 0; --files) ReadString();
    for (uint32_t names = in_.U32(); names > 0; --names) {
      names_.push_back(ReadString());
      if (is_version3) in_.Skip(4);
    }

    SourceProfile profile;
    for (uint32_t functions = Expect(kFunctionsTag).Skip(4).U32(); functions > 0; --functions) {
      const uint64_t head = in_.U64();
      if (is_version3) in_.Skip(8);
      auto [name, function] = ReadInstance(0);
      function.head = head;
      profile.functions[std::string(FunctionName::Of(name).function)].Overlay(std::move(function));
    }
    return profile;
  }

 private:
  [[noreturn]] static void RefuseAsDamaged() {
    throw Error("is not a sound GCC profile. Write one with `etmprof profile --format gcov`");
  }

  ByteReader& Expect(uint32_t tag) {
    if (in_.U32() != tag) RefuseAsDamaged();
    return in_;
  }

  std::string ReadString() { return std::string(ByteReader(in_.Take(in_.U32()), "").CString()); }

  const std::string& NameAt(uint64_t index) const {
    if (index >= names_.size()) RefuseAsDamaged();
    return names_[index];
  }

  Location ReadLocation() {
    const uint32_t packed = in_.U32();
    return {packed >> 16, packed & 0xffff};
  }

  std::pair<std::string, FunctionProfile> ReadInstance(int depth) {
    if (constexpr int kDeepestInlining = 1000; depth > kDeepestInlining) RefuseAsDamaged();
    const std::string& name = NameAt(in_.U32());
    const uint32_t lines = in_.U32(), calls = in_.U32();
    FunctionProfile function;
    for (uint32_t i = 0; i < lines; ++i) {
      FunctionProfile::Line& line = function.lines[ReadLocation()];
      uint32_t targets = in_.U32();
      AddTo(function.total, line.count = in_.U64());
      for (; targets > 0; --targets) {
        const std::string& callee = NameAt(in_.Skip(4).U64());
        line.call_targets[callee] = in_.U64();
      }
    }
    for (uint32_t i = 0; i < calls; ++i) {
      const Location site = ReadLocation();
      auto [callee, copy] = ReadInstance(depth + 1);
      AddTo(function.total, copy.total);
      function.inlined[{site, callee}] = std::move(copy);
    }
    return {name, std::move(function)};
  }

  ByteReader in_;
  std::vector<std::string> names_;
};

}  // namespace

std::optional<uint32_t> GcovVersionOf(Bytes file) {
  ByteReader header(file, "the profile");
  if (file.size() < 2 * sizeof(uint32_t) || header.U32() != kMagic) return std::nullopt;
  return header.U32();
}

std::string SerializeGcov(const SourceProfile& profile, uint32_t version) {
  GcovWriter writer(version == 3);
  for (const auto& [name, function] : profile.functions) writer.Add(name, function);
  return writer.Finish();
}

SourceProfile ReadGcovProfile(Bytes file) { return GcovReader(file).Read(); }

}  // namespace etmprof

#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace etmprof {

// One section of a snapshot's .ini file. Its name and keys are in lower case, and a key has lost
// its note in brackets, as in TRCIDR0(0x078).
struct IniSection {
  std::string file;
  std::string name;
  std::vector<std::pair<std::string, std::string>> entries;

  // These throw if the key has two values, and all but Find() if it has none.
  std::optional<std::string> Find(std::string_view key) const;
  std::string Text(std::string_view key) const;
  uint64_t Number(std::string_view key) const;
  uint64_t NumberOr(std::string_view key, uint64_t otherwise) const {
    return Find(key) ? Number(key) : otherwise;
  }
};

class IniFile {
 public:
  struct Content {
    std::vector<IniSection> sections;
    std::map<std::string, size_t> numbers;  // Of the sections, by name.
  };

  IniFile(const std::filesystem::path& folder, const std::string& name);

  const std::vector<IniSection>& sections() const { return content_.sections; }
  // Has no entries if the file lacks it.
  IniSection operator[](std::string_view name) const;

 private:
  std::string name_;
  Content content_;
};

std::string Lower(std::string_view text);

}  // namespace etmprof

#include "recording/snapshot/ini_file.h"

#include <ini.h>
#include <llvm/ADT/StringRef.h>

#include "io/error.h"
#include "io/input_file.h"

namespace etmprof {
namespace {

int AddEntry(void* user, const char* section, const char* key, const char* value) {
  auto& [sections, numbers] = *static_cast<IniFile::Content*>(user);
  const std::string name = llvm::StringRef(section).trim().lower();
  const size_t number = numbers.try_emplace(name, sections.size()).first->second;
  if (number == sections.size()) sections.push_back({.name = name});

  // The parser also splits at a colon, which a key's note may hold: TRCIDR0(id:0x78)=0x8000ca1.
  const auto [bare_key, note] = llvm::StringRef(key).split('(');
  const bool split_in_note = !note.empty() && !note.contains(')');
  const llvm::StringRef text = split_in_note ? llvm::StringRef(value).split('=').second : value;
  sections[number].entries.emplace_back(bare_key.trim().lower(), text.trim().trim('"').str());
  return 1;
}

}  // namespace

std::string Lower(std::string_view text) { return llvm::StringRef(text).lower(); }

std::optional<std::string> IniSection::Find(std::string_view key) const {
  std::optional<std::string> found;
  for (const auto& [other, value] : entries) {
    if (other != key) continue;
    if (found && *found != value) {
      throw Error("{}: [{}] gives '{}' two values. Keep one of them", file, name, key);
    }
    found = value;
  }
  return found;
}

std::string IniSection::Text(std::string_view key) const {
  if (auto value = Find(key); value && !value->empty()) return *value;
  throw Error("{}: [{}] has no '{}'. Add it, or export the snapshot again", file, name, key);
}

uint64_t IniSection::Number(std::string_view key) const {
  const std::string text = Text(key);
  llvm::StringRef digits = text;
  const unsigned radix = digits.consume_front_insensitive("0x") ? 16 : 10;
  uint64_t number = 0;
  // 00060000 is more likely hexadecimal or octal than decimal.
  const bool is_unclear = radix == 10 && digits.starts_with('0') && !digits.ltrim('0').empty();
  if (is_unclear || digits.getAsInteger(radix, number)) {
    throw Error("{}: in [{}], '{}' is '{}'. Write a decimal number, or a hexadecimal one with 0x",
                file, name, key, text);
  }
  return number;
}

IniFile::IniFile(const std::filesystem::path& folder, const std::string& name) : name_(name) {
  static const bool configured = [] {
    ini_allow_multiline = false;  // An indented line is a line of its own.
    ini_max_line = 8192;
    static std::string comment_marks = ";#";
    ini_inline_comment_prefixes = comment_marks.data();
    return true;
  }();
  static_cast<void>(configured);

  std::string text;
  try {
    text = AsText(MapFile(folder / name).view);
  } catch (const Error& error) {
    throw Error("{} {}", name, error.what());
  }
  if (text.find('\0') != std::string::npos) {
    throw Error("{} has NUL bytes, as UTF-16 does. Save it as UTF-8", name);
  }
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  if (const int line = ini_parse_string(text.c_str(), AddEntry, &content_)) {
    throw Error("{}: line {} is neither [section] nor key=value. Correct it", name, line);
  }
  for (IniSection& section : content_.sections) section.file = name;
}

IniSection IniFile::operator[](std::string_view name) const {
  const auto found = content_.numbers.find(Lower(name));
  if (found == content_.numbers.end()) return {name_, std::string(name)};
  return content_.sections[found->second];
}

}  // namespace etmprof

#include "record/survey.h"

#include <re2/re2.h>

#include <sstream>

#include "io/error.h"

namespace etmprof {
namespace {

constexpr std::string_view kScript =
#include "record/survey.sh.inc"
    ;

}  // namespace

Survey::Survey(const Device& device, const Words& recorders) {
  Words command = {"sh", "-c", std::string(kScript), "survey", device.root};
  command.insert(command.end(), recorders.begin(), recorders.end());
  Process shell(device.Running(command), {.pipes_input = true, .pipes_output = true});
  std::istringstream lines(shell.ReadOutput());
  for (std::string line, key, value; std::getline(lines, line);) {
    static const RE2 kFact(R"(([^=]*)=\s*(.*?)\s*)", RE2::Latin1);
    if (!RE2::FullMatch(line, kFact, &key, &value)) continue;
    std::string& text = facts_[key];
    text += (text.empty() ? "" : "\n") + value;
  }
  if (Has("end") && Has("sys")) return;
  if (Has("end") || !device.is_remote())
    throw Error("{} has no sys/ folder. Give --root the folder that holds sys/ and proc/",
                device.root);
  throw Error("the device did not answer (status {}). Check that `{}` works", shell.Wait(),
              CommandLine(device.Running({"true"})));
}

std::string Survey::Text(const std::string& key) const { return Has(key) ? facts_.at(key) : ""; }

std::optional<int64_t> Survey::Number(const std::string& key) const {
  int64_t number = 0;
  if (!RE2::FullMatch(Text(key), "(.+)", RE2::CRadix(&number))) return std::nullopt;
  return number;
}

Words Survey::Entries(const std::string& folder, const char* pattern) const {
  const std::string start = folder + "/";
  const RE2 wanted(pattern);
  Words names;
  for (auto at = facts_.lower_bound(start); at != facts_.end() && at->first.starts_with(start);
       ++at) {
    const std::string name = at->first.substr(start.size());
    if (name.find('/') == name.npos && RE2::PartialMatch(name, wanted)) names.push_back(name);
  }
  return names;
}

std::optional<std::string> Survey::Find(const std::string& key, const std::string& pattern) const {
  std::string group;
  if (!RE2::PartialMatch(Text(key), pattern, &group)) return std::nullopt;
  return group;
}

}  // namespace etmprof

#include "cli/help.h"

#include <fmt/core.h>

namespace etmprof {
namespace {

constexpr size_t kWidth = 80, kIndent = 25;

// Appends the words to the last line of `text`, going on at `indent` when a line is full.
void AppendWrapped(const std::string& words, size_t indent, std::string& text) {
  for (const std::string& word : CLI::detail::split(words, ' ')) {
    const size_t column = text.size() - (text.rfind('\n') + 1);
    text += column + 1 + word.size() > kWidth ? "\n" + std::string(indent, ' ') : " ";
    text += word;
  }
}

void AppendRow(const std::string& name, const std::string& about, size_t indent,
               std::string& text) {
  text += fmt::format("\n  {:{}}", name + " ", indent - 3);
  AppendWrapped(about, indent, text);
}

}  // namespace

std::string Help::make_help(const CLI::App* app, std::string name, CLI::AppFormatMode mode) const {
  const std::vector<std::string> description = CLI::detail::split(app->get_description(), '\n');
  const auto commands = app->get_subcommands({});
  std::string text = fmt::format("Example: {}\n\n{}.\nUsage: {} {}", description[0], description[1],
                                 name, commands.empty() ? "[OPTION...]" : "COMMAND [--help]");
  for (const CLI::Option* option : app->get_options()) {
    if (option->get_positional())
      text += " " + option->get_name() + (option->get_expected_max() > 1 ? "..." : "");
  }
  text += "\n";
  for (const CLI::App* command : commands)
    AppendRow(command->get_name(), CLI::detail::split(command->get_description(), '\n')[1], 12,
              text);

  std::string more;
  for (const CLI::Option* option : app->get_options()) {
    if (option == app->get_help_ptr() || option == app->get_help_all_ptr()) continue;
    if (option->get_group() == kMore && mode != CLI::AppFormatMode::All) {
      more += option->get_name() + " ";
    } else {
      const std::string value = option->get_positional() || !option->get_items_expected_max()
                                    ? ""
                                    : " " + option->get_type_name();
      AppendRow(option->get_name(option->get_positional(), !option->get_positional()) + value,
                option->get_description(), commands.empty() ? kIndent : 12, text);
    }
  }
  if (!more.empty()) {
    text += "\n\n--help-all explains:";
    AppendWrapped(more.substr(0, more.size() - 1), 2, text);
  }
  return text + "\n";
}

}  // namespace etmprof

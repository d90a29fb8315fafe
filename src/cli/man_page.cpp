#include <span>

#include <fmt/format.h>

#include "command_summary.hpp"
#include "tidegate/base/text.hpp"
#include "tidegate/base/version.hpp"

namespace tidegate::cli {

namespace {

using Argument = CommandSummary::Argument;

constexpr std::string_view closing_sections = R"(.SH ENVIRONMENT
.TP
.B TIDEGATE_ADMIN_TOKEN
The token for a running gateway's admin listener.
.TP
.B NO_COLOR
Turns colour off on a terminal.
.TP
.B OTEL_*
Defaults for the config's tracing block.
.SH SIGNALS
.TP
.B SIGHUP
Reopens the access log, and reloads the config.
.TP
.BR SIGTERM ", " SIGINT
Drains, and then exits. A second one exits at once.
.SH EXIT STATUS
0 on success, 1 on a failure, 2 for bad usage, and 3 for a change that \-\-fail\-on names or an import that left something out.
.SH FILES
.TP
.I /etc/tidegate/tidegate.yaml
The config of the systemd service.
.TP
.I /usr/share/doc/tidegate/README.md
The start of the manual.
)";

std::string roff(std::string_view text) {
  // It keeps a first character from being read as a request.
  std::string out = "\\&";
  for (const char c : text)
    out += c == '-' ? "\\-" : c == '\\' ? "\\e" : c == '\'' ? "\\(aq" : c == '`' ? "\\(ga" : std::string{c};
  return out;
}

/// `flags` are those of the argument's that are shown.
std::string usage_of(const Argument& argument, std::span<const std::string> flags) {
  const std::string value =
      argument.choices.empty() ? argument.value : fmt::to_string(fmt::join(argument.choices, "|"));
  const std::string names =
      flags.empty() ? "" : fmt::format("\\fB{}\\fR", roff(fmt::to_string(fmt::join(flags, ", "))));
  return value.empty() ? names : fmt::format("{}{}\\fI{}\\fR", names, names.empty() ? "" : " ", roff(value));
}

std::string list_arguments(const CommandSummary& command) {
  std::string text;
  for (const Argument& argument : command.arguments)
    text += fmt::format(".TP\n{}\n{}\n", usage_of(argument, argument.flags), roff(argument.help));
  return text;
}

}  // namespace

std::string man_page(const CommandSummary& program) {
  std::string text = fmt::format(
      ".TH {} 1 \"\" \"{} {}\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\n{} \\- an API gateway\n.SH "
      "SYNOPSIS\n",
      uppercase(program.name), program.name, version(), program.name);
  for (const CommandSummary& command : program.commands) {
    text += fmt::format("\\fB{} {}\\fR [\\fIoptions\\fR]", program.name, command.name);
    for (const Argument& argument : command.arguments) {
      if (argument.is_required)
        text += " " + usage_of(argument, std::span(argument.flags).first(argument.is_positional() ? 0 : 1));
    }
    text += "\n.br\n";
  }
  text += fmt::format(
      ".SH DESCRIPTION\n{}\nIt routes HTTP, WebSocket and gRPC traffic to services, as one YAML file "
      "describes.\n.SH OPTIONS\n{}.SH COMMANDS\n",
      roff(program.help), list_arguments(program));
  for (const CommandSummary& command : program.commands)
    text += fmt::format(".SS {}\n{}.\n{}", command.name, roff(command.help), list_arguments(command));
  return text.append(closing_sections);
}

}  // namespace tidegate::cli

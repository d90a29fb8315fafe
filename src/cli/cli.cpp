#include "tidegate/cli/cli.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "admin_client.hpp"
#include "command_summary.hpp"
#include "commands.hpp"
#include "terminal.hpp"
#include "tidegate/base/version.hpp"
#include "tidegate/config/reader.hpp"
#include "tidegate/kubernetes/crd.hpp"
#include "tidegate/server/server_options.hpp"

namespace tidegate::cli {

namespace {

CommandSummary::Argument summary_of(const CLI::Option& option) {
  CommandSummary::Argument argument{.help = option.get_description(), .is_required = option.get_required()};
  for (const std::string& name : option.get_snames()) argument.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) argument.flags.push_back("--" + name);
  if (option.get_expected_max() == 0) return argument;
  if (!option.get_default_str().empty())
    argument.help += fmt::format(" (default: {})", option.get_default_str());

  // CLI11 tells of a set of choices only here, as in "TEXT:{a,b}".
  const std::string type_name = option.get_type_name();
  std::string_view checks = type_name;
  const std::string_view type = take_until(checks, ':');
  argument.is_file = type == "FILE";
  argument.value = argument.is_positional() ? uppercase(option.get_name()) : std::string(type);
  if (!checks.starts_with('{')) return argument;
  for (checks = checks.substr(1, checks.find('}') - 1); !checks.empty();)
    argument.choices.emplace_back(take_until(checks, ','));
  return argument;
}

CommandSummary summary_of(const CLI::App& app) {
  CommandSummary summary{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) summary.arguments.push_back(summary_of(*option));
  for (const CLI::App* command : app.get_subcommands({})) summary.commands.push_back(summary_of(*command));
  return summary;
}

/// CLI11 would only say that a command is required.
void check_command_name(const CLI::App& app, std::string_view word) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (!word.starts_with('-') && std::ranges::find(names, word) == names.end())
    throw CLI::ValidationError(
        fmt::format("there is no command \"{}\"{}", printable(word), config::suggest(word, names)));
}

/// The commands, and what their arguments are read into.
class CommandLine {
 public:
  explicit CommandLine(CLI::App& app) : app_(app) {
    command_on_config("run", "Serve in the foreground", [this] { return run(config_); });
    add_check();
    add_test();
    add_diff();
    add_reload();
    command_on_gateway("upgrade",
                       "Replace a running gateway by the binary that is now at its path, dropping nothing",
                       [this] { return upgrade(access_, flags_.as_json); });
    add_status();
    add_top();
    add_tap();
    add_explain();
    add_replay();
    add_import();
    auto* schema = command("schema", "Print the config's JSON Schema", [this] {
      fmt::print("{}\n", as_crd_ ? kubernetes::traffic_policy_crd() : gateway::schema(of_included_file_));
      return exit_ok;
    });
    auto* included =
        schema->add_flag("--included", of_included_file_, "That of a file that the main one includes");
    schema->add_flag("--crd", as_crd_, "The CustomResourceDefinition of TrafficPolicy")->excludes(included);
    command("completion", "Print a shell's completion script",
            [this] {
              fmt::print("{}", completion_script(summary_of(app_), shell_));
              return exit_ok;
            })
        ->add_option("shell", shell_, "The shell")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));
    command("man", "Print the man page, in roff", [this] {
      fmt::print("{}", man_page(summary_of(app_)));
      return exit_ok;
    });
  }

  int exit_code() const { return exit_code_; }

 private:
  CLI::App* command(const char* name, const char* help, const std::function<int()>& action) {
    return app_.add_subcommand(name, help)->callback([this, action] { exit_code_ = action(); });
  }

  CLI::App* command_on_config(const char* name, const char* help, const std::function<int()>& action) {
    CLI::App* added = command(name, help, action);
    added->add_option("-c,--config", config_, "The config file")->required()->type_name("FILE");
    return added;
  }

  void offer_json(CLI::App* to) { to->add_flag("--json", flags_.as_json, "Print JSON"); }

  void offer_no_secrets(CLI::App* to) {
    to->add_flag("--no-secrets", flags_.no_secrets,
                 "Assume that unset variables and missing secret files are valid, and list them");
  }

  void offer_format(CLI::App* to) {
    to->add_option_function<std::string>(
          "--format", [this](const std::string& format) { flags_.for_github = format == "github"; },
          "With github, print workflow annotations")
        ->check(CLI::IsMember({"text", "github"}));
  }

  void offer_fail_on(CLI::App* to) {
    const auto take = [this](const std::vector<std::string>& kinds) {
      for (const std::string& kind : kinds)
        (kind == "any"     ? flags_.fail_on.any
         : kind == "moved" ? flags_.fail_on.moved
                           : flags_.fail_on.auth) = true;
    };
    to->add_option_function<std::vector<std::string>>("--fail-on", take,
                                                      "Exit with 3 on any change, if a request moves to "
                                                      "another route, or if one needs less authentication")
        ->check(CLI::IsMember({"any", "moved", "auth"}))
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void add_check() {
    CLI::App* added = command_on_config("check", "Validate a config, binding and contacting nothing",
                                        [this] { return check(config_, flags_); });
    added->add_flag("--strict", flags_.strict, "Fail on warnings too");
    added->add_flag("--pedantic", flags_.pedantic, "Fail on warnings and notes too");
    offer_no_secrets(added);
    offer_format(added);
  }

  void add_test() {
    CLI::App* added = command_on_config("test", "Run a config's tests, sending nothing",
                                        [this] { return test(config_, junit_file_, flags_); });
    added->add_option("--junit", junit_file_, "Also write the results as JUnit XML")->type_name("FILE");
    offer_no_secrets(added);
    offer_format(added);
  }

  void add_diff() {
    CLI::App* added = command("diff", "Show what a reload from one config to another would do",
                              [this] { return diff(old_config_, config_, flags_); });
    added->add_option("old", old_config_, "The config in force")->required()->type_name("FILE");
    added->add_option("new", config_, "The proposed one")->required()->type_name("FILE");
    offer_fail_on(added);
    offer_no_secrets(added);
    offer_json(added);
  }

  CLI::App* command_on_gateway(const char* name, const char* help, const std::function<int()>& action) {
    CLI::App* added = command(name, help, [this, action]() -> int {
      if (access_.config.empty() && access_.url.empty()) throw CLI::RequiredError("--config or --admin");
      try {
        return action();
      } catch (const config::Invalid& invalid) {
        fmt::print(stderr, "{}\n", printable(invalid.what()));
        return exit_bad_usage;
      }
    });
    added->add_option("-c,--config", access_.config, "The config file that the gateway runs with")
        ->type_name("FILE");
    added
        ->add_option("--admin", access_.url,
                     "The admin listener. Its token comes from TIDEGATE_ADMIN_TOKEN, or from the config")
        ->type_name("URL");
    added->add_option("--ca", access_.ca, "The authorities to trust for an https:// admin listener")
        ->type_name("FILE");
    CLI::Option* cert =
        added->add_option("--cert", access_.cert, "A client certificate for it")->type_name("FILE");
    added->add_option("--key", access_.key, "The certificate's private key")->type_name("FILE")->needs(cert);
    offer_json(added);
    return added;
  }

  void add_reload() {
    command_on_gateway("reload", "Make a running gateway read its config again, and report the result",
                       [this] { return reload(access_, flags_.as_json); });
  }

  void add_status() {
    command_on_gateway("status",
                       "Show a running gateway's routes, endpoints and latest events, trouble first",
                       [this] { return status(access_, lists_all_, flags_.as_json); })
        ->add_flag("--all", lists_all_, "List every route, endpoint and event");
  }

  void add_top() {
    CLI::App* added = command_on_gateway(
        "top", "Show the clients, consumers and paths with the most requests, refusals and errors",
        [this] { return top(access_, top_limit_, top_order_, flags_.as_json); });
    added->add_option("--limit", top_limit_, "How many to list, from 1 to 100")
        ->type_name("N")
        ->capture_default_str();
    added->add_option("--by", top_order_, "The count to sort by")
        ->check(CLI::IsMember({"requests", "refused", "errors"}))
        ->capture_default_str();
  }

  void add_tap() {
    CLI::App* added = command_on_gateway("tap", "Show a running gateway's requests as they end",
                                         [this] { return tap(access_, tap_, flags_.as_json); });
    const auto add_filter = [&](std::string name, const char* value, const char* help) {
      std::vector<std::string>& values = tap_.filters[name];
      std::ranges::replace(name, '_', '-');
      added->add_option("--" + name, values, help)->type_name(value)->allow_extra_args(false);
    };
    add_filter("route", "NAME", "Only those of this route");
    add_filter("upstream", "NAME", "Only those that went to this upstream");
    add_filter("endpoint", "ADDRESS", "Only those with an attempt at this endpoint");
    add_filter("consumer", "NAME", "Only those of this consumer");
    add_filter("client", "ADDRESS", "Only those from this address or network");
    add_filter("status", "STATUS", "Only those with this status, as 404 or 5xx");
    add_filter("reason", "CODE", "Only those with this reason code");
    add_filter("slower_than", "DURATION", "Only those that took longer, as in 250ms");
    added->add_flag("--headers", tap_.shows_headers,
                    "Add both heads and every attempt, with credentials masked");
    added->add_option("-n,--count", tap_.count, "Exit after this many")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000'000).description(""));
  }

  void add_explain() {
    CLI::App* added = command_on_config("explain", "Show what a request would meet", [this] {
      for (std::string_view header : headers_) {
        if (!contains(header, ":")) throw CLI::ValidationError("-H", "takes 'Name: value'");
        const std::string_view name = take_until(header, ':');
        question_.headers.emplace_back(name, header);
      }
      return explain(config_, question_, flags_);
    });
    added->add_option("url", question_.url, "The request's URL")->required();
    added->add_option("-X,--method", question_.method, "The request's method")->capture_default_str();
    added->add_option("-H,--header", headers_, "A header, as 'Name: value'")->allow_extra_args(false);
    added->add_option("--listener", question_.listener, "The name of the listener that it comes in on");
    added->add_option("--client", question_.client, "The address that it comes from")->capture_default_str();
    added->add_option("--certificate", question_.certificate, "A name in its client certificate");
    offer_no_secrets(added);
    offer_json(added);
  }

  void add_replay() {
    CLI::App* added = command_on_config("replay", "Run an access log through a config",
                                        [this] { return replay(config_, access_log_, old_config_, flags_); });
    added->add_option("access_log", access_log_, "A JSON access log, or - for standard input")
        ->required()
        ->type_name("FILE");
    added
        ->add_option("--against", old_config_,
                     "The config that wrote the log, to compare targets and auth filters with")
        ->type_name("FILE");
    offer_fail_on(added);
    offer_no_secrets(added);
    offer_json(added);
  }

  void add_import() {
    CLI::App* added = command("import", "Make a config of Kong, Spring Cloud Gateway, Zuul or OpenAPI files",
                              [this] { return import_files(imported_files_, import_, output_); });
    added->add_option("file", imported_files_, "The files, in YAML, JSON or properties")
        ->required()
        ->type_name("FILE");
    const auto take_source = [this](const std::string& name) {
      import_.source = static_cast<importers::Source>(std::ranges::find(importers::source_names, name) -
                                                      importers::source_names.begin());
    };
    added->add_option_function<std::string>("--from", take_source, "Their kind, if they do not show it")
        ->check(CLI::IsMember(
            std::vector<std::string>(importers::source_names.begin(), importers::source_names.end())));
    added->add_option("-o,--output", output_, "Write the config there, and not to standard output")
        ->type_name("FILE");
    const auto take_address = [this](const std::string& address) {
      try {
        server::ListenAddress::parse(address);
      } catch (const config::Invalid& invalid) {
        throw CLI::ValidationError("--listen", printable(invalid.what()));
      }
      import_.listen = address;
    };
    added
        ->add_option_function<std::string>("--listen", take_address,
                                           "The listener's address, in place of the original's")
        ->type_name("ADDRESS");
    added->add_option("--profile", import_.profiles, "An active Spring profile")
        ->type_name("NAME")
        ->delimiter(',')
        ->allow_extra_args(false);
    added
        ->add_option("--upstream", import_.upstream,
                     "The backend of an OpenAPI file, in place of its servers")
        ->type_name("URL");
  }

  CLI::App& app_;
  int exit_code_ = exit_ok;
  Flags flags_;
  std::string config_;
  std::string old_config_;
  std::string junit_file_;
  AdminAccess access_;
  TapOptions tap_;
  std::size_t top_limit_ = 20;
  std::string top_order_ = "requests";
  bool lists_all_ = false;
  std::string shell_;
  std::string access_log_;
  routing::SampleRequest question_;
  std::vector<std::string> headers_;
  bool of_included_file_ = false;
  bool as_crd_ = false;
  std::vector<std::string> imported_files_;
  importers::Request import_;
  std::string output_;
};

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Tidegate, an API gateway.", "tidegate");
  app.set_version_flag("--version", fmt::format("tidegate {}", version()));
  app.require_subcommand(1);
  CommandLine command_line(app);
  try {
    if (argc > 1) check_command_name(app, argv[1]);
    app.parse(argc, argv);
    flush_output();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_ok : exit_bad_usage;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return exit_failed;
  }
  return command_line.exit_code();
}

}  // namespace tidegate::cli

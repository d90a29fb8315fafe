#include "tidegate/cli/cli.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "commands.hpp"
#include "tidegate/base/version.hpp"

namespace tidegate::cli {

namespace {

/// The commands, and what their arguments are read into.
class CommandLine {
 public:
  explicit CommandLine(CLI::App& app) : app_(app) {
    command_on_config("run", "Serve in the foreground", [this] { return run(config_); });
    add_check();
    add_test();
    add_diff();
    add_reload();
    add_explain();
    add_replay();
    command("schema", "Print the config's JSON Schema", [this] {
      fmt::print("{}\n", gateway::schema(of_included_file_));
      return exit_ok;
    })->add_flag("--included", of_included_file_, "That of a file that the main one includes");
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

  void add_reload() {
    CLI::App* added = command_on_config(
        "reload", "Make a running gateway read its config again, and report the result", [this] {
          if (config_.empty() && admin_url_.empty()) throw CLI::RequiredError("--config or --admin");
          return reload(config_, admin_url_, flags_.as_json);
        });
    added->get_option("--config")->required(false);
    added
        ->add_option("--admin", admin_url_,
                     "The admin listener. Its token comes from TIDEGATE_ADMIN_TOKEN, or from the config")
        ->type_name("URL");
    offer_json(added);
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
    added->add_option("access_log", access_log_, "A JSON access log, or - for standard input")->required();
    added
        ->add_option("--against", old_config_,
                     "The config that wrote the log, to compare targets and auth filters with")
        ->type_name("FILE");
    offer_fail_on(added);
    offer_no_secrets(added);
    offer_json(added);
  }

  CLI::App& app_;
  int exit_code_ = exit_ok;
  Flags flags_;
  std::string config_;
  std::string old_config_;
  std::string junit_file_;
  std::string admin_url_;
  std::string access_log_;
  routing::SampleRequest question_;
  std::vector<std::string> headers_;
  bool of_included_file_ = false;
};

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Tidegate, an API gateway.", "tidegate");
  app.set_version_flag("--version", fmt::format("tidegate {}", version()));
  app.require_subcommand(1);
  CommandLine command_line(app);
  try {
    app.parse(argc, argv);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write the output: " + errno_text(errno));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_ok : exit_bad_usage;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return exit_failed;
  }
  return command_line.exit_code();
}

}  // namespace tidegate::cli

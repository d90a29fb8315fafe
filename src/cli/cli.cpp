#include "tidegate/cli/cli.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "commands.hpp"
#include "tidegate/base/version.hpp"

namespace tidegate::cli {

int main(int argc, char** argv) {
  CLI::App app("Tidegate, an API gateway.", "tidegate");
  app.set_version_flag("--version", fmt::format("tidegate {}", version()));
  app.require_subcommand(1);

  int code = exit_ok;
  std::string config;
  bool strict = false;
  bool as_json = false;
  const auto command = [&](const char* name, const char* help, const std::function<int()>& action) {
    CLI::App* added = app.add_subcommand(name, help)->callback([&code, action] { code = action(); });
    added->add_option("-c,--config", config, "The config file")->required()->type_name("FILE");
    return added;
  };

  command("run", "Serve in the foreground", [&] { return run(config); });
  bool pedantic = false;
  CLI::App* checking = command("check", "Validate a config, binding and contacting nothing",
                               [&] { return check(config, strict, pedantic); });
  checking->add_flag("--strict", strict, "Fail on warnings too");
  checking->add_flag("--pedantic", pedantic, "Fail on warnings and notes too");

  std::string admin_url;
  CLI::App* reloading =
      command("reload", "Make a running gateway read its config again, and report the result", [&] {
        if (config.empty() && admin_url.empty()) throw CLI::RequiredError("--config or --admin");
        return reload(config, admin_url, as_json);
      });
  reloading->get_option("--config")->required(false);
  reloading
      ->add_option("--admin", admin_url,
                   "The admin listener. Its token comes from TIDEGATE_ADMIN_TOKEN, or from the config")
      ->type_name("URL");
  reloading->add_flag("--json", as_json, "Print JSON");

  gateway::ExplainRequest question;
  std::vector<std::string> headers;
  CLI::App* explaining = command("explain", "Show what a request would meet", [&] {
    for (std::string_view header : headers) {
      if (!contains(header, ":")) throw CLI::ValidationError("-H", "takes 'Name: value'");
      const std::string_view name = take_until(header, ':');
      question.headers.emplace_back(name, header);
    }
    return explain(config, question, as_json);
  });
  explaining->add_option("url", question.url, "The request's URL")->required();
  explaining->add_option("-X,--method", question.method, "The request's method")->capture_default_str();
  explaining->add_option("-H,--header", headers, "A header, as 'Name: value'")->allow_extra_args(false);
  explaining->add_option("--listener", question.listener, "The name of the listener that it comes in on");
  explaining->add_option("--client", question.client, "The address that it comes from")
      ->capture_default_str();
  explaining->add_flag("--json", as_json, "Print JSON");

  std::string access_log;
  CLI::App* replaying = command("replay", "Run an access log through a config",
                                [&] { return replay(config, access_log, as_json); });
  replaying->add_option("access_log", access_log, "A JSON access log, or - for standard input")->required();
  replaying->add_flag("--json", as_json, "Print JSON");

  app.add_subcommand("schema", "Print the config's JSON Schema")->callback([] {
    fmt::print("{}\n", gateway::schema());
  });

  try {
    app.parse(argc, argv);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write the output: " + errno_text(errno));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_ok : exit_bad_usage;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return exit_failed;
  }
  return code;
}

}  // namespace tidegate::cli

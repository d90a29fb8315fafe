#pragma once

#include <cstdio>
#include <map>

#include "tidegate/gateway/explain.hpp"
#include "tidegate/importers/import.hpp"

namespace tidegate::cli {

enum ExitCode {
  exit_ok = 0,
  exit_failed = 1,
  exit_bad_usage = 2,
  exit_found_change = 3,
  exit_incomplete = 3
};

/// The changes for which `diff` and `replay` exit with 3.
struct FailOn {
  bool any = false;
  bool moved = false;
  bool auth = false;
};

/// The flags that several commands take.
struct Flags {
  bool as_json = false;
  bool no_secrets = false;
  bool strict = false;
  bool pedantic = false;
  bool for_github = false;
  FailOn fail_on;
};

struct AdminAccess;

struct TapOptions {
  /// The parameters of /tap, each with its values.
  std::map<std::string, std::vector<std::string>> filters;
  bool shows_headers = false;
  /// 0 for no end.
  std::uint64_t count = 0;
};

/// Each of these gives the exit code.
int run(const std::string& config);
int check(const std::string& config, const Flags& flags);
/// `junit_file` may be empty.
int test(const std::string& config, const std::string& junit_file, const Flags& flags);
int diff(const std::string& old_config, const std::string& new_config, const Flags& flags);
int reload(const AdminAccess& access, bool as_json);
int upgrade(const AdminAccess& access, bool as_json);
int tap(const AdminAccess& access, const TapOptions& options, bool as_json);
/// `by` is the name of the count to sort by.
int top(const AdminAccess& access, std::size_t limit, std::string_view by, bool as_json);
int status(const AdminAccess& access, bool lists_all, bool as_json);
int explain(const std::string& config, const routing::SampleRequest& question, const Flags& flags);
/// `old_config` may be empty.
int replay(const std::string& config, const std::string& access_log, const std::string& old_config,
           const Flags& flags);

/// `output` is empty for standard output.
int import_files(const std::vector<std::string>& files, importers::Request request,
                 const std::string& output);

/// Null, after printing the errors, if the config is bad. It also lists the secrets that it assumed.
std::shared_ptr<const gateway::Snapshot> load_or_print_errors(const std::string& config, const Flags& flags);

/// An annotation always goes to standard output.
void print_finding(const config::Finding& finding, const Flags& flags, std::FILE* to = stderr);

}  // namespace tidegate::cli

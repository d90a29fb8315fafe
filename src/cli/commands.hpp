#pragma once

#include "tidegate/gateway/explain.hpp"

namespace tidegate::cli {

enum ExitCode { exit_ok = 0, exit_failed = 1, exit_bad_usage = 2 };

/// Each of these gives the exit code.
int run(const std::string& config);
int check(const std::string& config, bool strict, bool pedantic);
/// One of `config` and `admin_url` may be empty.
int reload(const std::string& config, const std::string& admin_url, bool as_json);
int explain(const std::string& config, const gateway::ExplainRequest& question, bool as_json);
int replay(const std::string& config, const std::string& access_log, bool as_json);

/// Null, after printing the errors, if the config is bad.
std::shared_ptr<const gateway::Snapshot> load_or_print_errors(const std::string& config);

}  // namespace tidegate::cli

#pragma once

#include "tidegate/filters/chain.hpp"
#include "tidegate/gateway/options.hpp"
#include "tidegate/proxy/route_table.hpp"
#include "tidegate/ratelimit/limits.hpp"
#include "tidegate/upstream/service_manager.hpp"

namespace tidegate::auth {
class Consumers;
class Introspector;
}  // namespace tidegate::auth

namespace tidegate::cache {
struct Environment;
}

namespace tidegate::compression {
struct Stats;
}

namespace tidegate::ratelimit {
struct ConcurrencyLimit;
}

namespace tidegate::script {
struct Environment;
}

namespace tidegate::gateway {

/// One loaded config, ready to serve. It never changes, and making it touches nothing that is live.
struct Snapshot : proxy::RouteTable {
  std::string without_secrets(std::string_view text) const { return secret_texts.hide_in(text); }
  /// Those of the config, in its order, and then those that exist now for registries' services.
  std::vector<std::shared_ptr<upstream::Upstream>> all_upstreams() const;

  Options options;
  /// With a cluster's objects: the same config without them. Otherwise null.
  std::shared_ptr<const Snapshot> of_files;
  runtime::StateStore state;
  std::shared_ptr<const filters::SharedFilters> shared_filters;
  std::map<std::string, std::shared_ptr<upstream::Upstream>> upstreams;
  /// For `services` routes, by their catalogs' prefixes.
  std::map<std::string, upstream::ServicePlan> service_plans;
  std::map<std::string, std::shared_ptr<const ratelimit::Limit>> limits;
  /// Where each limit is first written.
  std::map<std::string, config::Position> limit_places;
  std::map<std::string, std::shared_ptr<const ratelimit::ConcurrencyLimit>> concurrency_limits;
  std::shared_ptr<const auth::Consumers> consumers;
  std::shared_ptr<redis::Client> redis;
  std::shared_ptr<redis::Membership> redis_membership;
  std::set<std::shared_ptr<const auth::Introspector>> introspectors;
  /// Null without a lua filter.
  std::shared_ptr<script::Environment> scripts;
  /// Null without a cache filter.
  std::shared_ptr<cache::Environment> cache;
  /// Null without a compress filter.
  std::shared_ptr<compression::Stats> compression;
  /// Text that the admin pages hide.
  TextSet secrets;
  http::SecretTexts secret_texts;
  /// Only where secrets may be missing.
  std::map<config::Position, config::MissingSecrets::Value> assumed_values;
};

struct Loaded {
  /// Null if there are errors.
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<config::Finding> findings;
  /// The same, as text.
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
  config::Inputs inputs;
  /// The variables and files that were assumed valid.
  std::set<std::string> missing;
};

/// Some warnings and notes take a search, which is wasted if nobody reads them.
enum class Findings { all, errors };

/// Reads a config. State that it shares by name with `previous`, which may be null, is the same state. One
/// whose secrets may be missing is not to be served.
Loaded load(const std::filesystem::path& file, const Snapshot* previous = nullptr,
            config::Secrets secrets = config::Secrets::required, Findings wanted = Findings::all);
/// The same for a config that is in no file.
Loaded load(config::Document main, config::Secrets secrets, Findings wanted);

}  // namespace tidegate::gateway

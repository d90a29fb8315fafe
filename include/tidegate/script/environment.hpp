#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "tidegate/base/text.hpp"
#include "tidegate/http/exchange.hpp"
#include "tidegate/script/shared_store.hpp"
#include "tidegate/script/stats.hpp"
#include "tidegate/upstream/options.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::auth {
class Consumers;
}

namespace tidegate::script {

struct Script;

struct NamedUpstream {
  std::shared_ptr<upstream::Upstream> upstream;
  std::shared_ptr<const upstream::Options> options;
};

/// Where a script has sent a request, in place of its route's action.
struct UpstreamChoice final : http::Exchange::Attachment {
  void reset() override { upstream = nullptr; }

  const NamedUpstream* upstream = nullptr;
};

/// What the scripts of one config share.
struct Environment {
  /// For each worker.
  std::size_t max_memory;
  std::size_t max_header_size;
  std::shared_ptr<SharedStore> shared;
  std::shared_ptr<const auth::Consumers> consumers;
  TextMap<NamedUpstream> upstreams;
  /// By the script's name.
  std::map<std::string, std::shared_ptr<Stats>> stats;
  /// Whether any script calls an upstream, or chooses one.
  bool names_upstreams = false;
  /// A script that many routes use is checked once.
  std::set<const Script*> checked;
};

}  // namespace tidegate::script

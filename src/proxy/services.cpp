#include "tidegate/proxy/services.hpp"

#include <algorithm>
#include <list>

#include <fmt/format.h>
#include <fnmatch.h>

#include "tidegate/routing/reverse_mapping.hpp"
#include "tidegate/routing/rewrite.hpp"
#include "tidegate/upstream/endpoint_manager.hpp"

namespace tidegate::proxy {

using http::Reason;

namespace {

std::string checked_pattern(std::string_view text) {
  std::string pattern = lowercase(text);
  std::string plain = pattern;
  std::ranges::replace(plain, '*', 'a');
  if (!discovery::is_service_name(plain))
    throw config::Invalid(fmt::format("\"{}\" is not a service's name, with or without a *", text));
  return pattern;
}

/// Holds a request, for a moment, while the catalog's first answer is on its way.
class CatalogWait final : public filters::Filter {
 public:
  explicit CatalogWait(std::shared_ptr<const upstream::ServiceDirectory> directory)
      : directory_(std::move(directory)) {}

  void describe(config::Fields& /*fields*/) override {}
  bool sets_own_deadline() const override { return true; }
  filters::Verdict on_request(http::Exchange& /*exchange*/) const override {
    return is_waiting() ? filters::Verdict::wait : filters::Verdict::pass;
  }

  Task<filters::Verdict> on_request_async(http::Exchange& exchange) const override {
    const Time deadline = net::now() + upstream::EndpointManager::max_first_answer_wait;
    const net::Event::Subscription published(directory_->published(), exchange);
    while (is_waiting() && net::now() < deadline) co_await exchange.wait(deadline);
    co_return filters::Verdict::pass;
  }

 private:
  bool is_waiting() const { return directory_->state() == upstream::ServiceDirectory::State::waiting; }

  std::shared_ptr<const upstream::ServiceDirectory> directory_;
};

bool any_fits(const std::vector<std::string>& patterns, const std::string& service) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), service.c_str(), 0) == 0;
  });
}

}  // namespace

void ServicesOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.require("only", only, non_empty_list(Checked(checked_pattern)),
                 "The services that clients may reach. A * stands for any text.");
  fields.add("except", except, List{Checked(checked_pattern)}, "Those among them that they may not.");
  fields.add("strip", strips, Boolean{}, "Takes the prefix and the service's name off the path.");
  catalog.describe(fields);
}

bool ServicesOptions::allows(const std::string& service) const {
  // Consul lists its own servers, at a port that speaks no HTTP.
  if (catalog.kind == discovery::SourceKind::consul && service == "consul") return false;
  return discovery::is_service_name(service) && any_fits(only, service) && !any_fits(except, service);
}

std::pair<std::string_view, std::string_view> ServiceRoute::locate_name(std::string_view path) const {
  const std::string_view rest = routing::after_prefix(path, match_.best_fit(path).text);
  const std::string_view segment = rest.substr(0, rest.find('/', 1));
  return {path.substr(0, path.size() - rest.size() + segment.size()),
          segment.substr(segment.empty() ? 0 : 1)};
}

std::shared_ptr<filters::Filter> ServiceRoute::make_layer() const {
  return std::make_shared<CatalogWait>(directory_);
}

void ServiceRoute::strip(http::Exchange& exchange) const {
  const auto [prefix, name] = locate_name(exchange.info.path);
  if (!options_.strips || name.empty()) return;
  http::Request& request = exchange.request;
  const std::string_view rest = routing::after_prefix(request.path(), prefix);
  request.target =
      request.headers.text.join({rest.empty() ? "/" : rest, request.target.substr(request.path().size())});
  routing::ReverseMapping::add_forwarded_prefix(prefix, request.headers);
}

const upstream::UpstreamClient* ServiceRoute::choose(http::Exchange& exchange) const {
  using State = upstream::ServiceDirectory::State;
  const auto refuse = [&](Reason reason, std::string_view why) {
    exchange.refuse(reason, why);
    return nullptr;
  };
  const std::string name(locate_name(exchange.info.path).second);
  if (!discovery::is_service_name(name))
    return refuse(Reason::no_route, "the path has no service's name, in lower case, after the prefix");
  if (!options_.allows(name)) return refuse(Reason::no_route, "the route does not allow the service " + name);
  auto [state, found] = directory_->find(name);
  if (state == State::waiting || state == State::failing)
    return refuse(Reason::no_healthy_endpoint, "the registry has not answered");
  if (state == State::not_served)
    found = std::make_shared<upstream::Upstream>(options_.catalog.prefix() + name);
  if (!found) return refuse(Reason::no_route, "the registry has no service " + name);

  // An earlier call of the same exchange may still be using its own.
  upstream::UpstreamClient& client =
      exchange.state_of<std::list<upstream::UpstreamClient>>(this).emplace_back(pattern_);
  client.upstream = std::move(found);
  return &client;
}

}  // namespace tidegate::proxy

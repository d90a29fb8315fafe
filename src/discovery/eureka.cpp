#include "eureka.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/json_reader.hpp"
#include "tidegate/compression/decode.hpp"
#include "tidegate/net/base64.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::discovery {

namespace json = boost::json;

namespace {

constexpr Duration first_timeout = 3s;
// A server that has restarted may say that it has nothing until its clients come back, which they do every 30
// s.
constexpr int refreshes_to_believe_empty = 3;

/// Old servers send a list of one as that one.
std::span<const json::value> one_or_more(const json::value& value) {
  return value.is_object() ? std::span(&value, 1) : items_at(value, {});
}

bool is_enabled(const json::value& port) {
  const json::value& flag = value_at(port, {"@enabled"});
  return flag == "true" || flag == true;
}

/// Throws config::Invalid.
Instance instance_of(const json::value& entry, bool use_hostnames) {
  const bool is_secure = is_enabled(value_at(entry, {"securePort"}));
  const json::value& port = value_at(entry, {is_secure ? "securePort" : "port"});
  const std::string_view ip = text_at(entry, {"ipAddr"});
  Instance instance = Instance::at(unless_empty(text_at(entry, {"hostName"})).value_or(ip),
                                   port.is_object() ? integer_at(port, {"$"}) : integer_at(port, {}));
  // The name is still what a certificate must be for.
  if (!instance.ip && !use_hostnames) instance.ip = net::Ip::from(ip);
  if (is_secure) instance.address.scheme = EndpointAddress::Scheme::https;

  const std::string_view status = text_at(entry, {"status"});
  if (status.empty()) throw config::Invalid(fmt::format("{} has no status", instance.address.place.text()));
  if (status != "UP")
    instance.condition =
        status == "OUT_OF_SERVICE" ? Instance::Condition::draining : Instance::Condition::down;
  instance.zone = unless_empty(text_at(entry, {"metadata", "zone"}))
                      .value_or(text_at(entry, {"dataCenterInfo", "metadata", "availability-zone"}));
  instance.weight = std::clamp<std::int64_t>(integer_at(entry, {"metadata", "weight"}).value_or(1), 0,
                                             Instance::max_weight);
  return instance;
}

std::string decoded(std::string body, std::string_view coding) {
  using compression::DecodeResult;
  const DecodeResult result = compression::decode(coding, body, QueryContext::max_reply_size);
  if (result == DecodeResult::too_large)
    throw std::runtime_error(fmt::format("the reply decodes to over {} bytes", QueryContext::max_reply_size));
  if (result != DecodeResult::done) throw std::runtime_error("the reply is not in its Content-Encoding");
  return body;
}

}  // namespace

TextMap<Answer> applications_in(std::string_view body, bool use_hostnames) {
  const json::value root = parse_json(body);
  const json::value& listed = value_at(root, {"applications", "application"});
  // Old servers leave an empty list out.
  if (!listed.is_structured() &&
      !(listed.is_null() && value_at(root, {"applications", "apps__hashcode"}).is_string()))
    throw std::runtime_error("the reply is no Eureka registry in JSON");
  TextMap<Answer> applications;
  for (const json::value& application : one_or_more(listed)) {
    const std::string_view name = text_at(application, {"name"});
    if (name.empty()) continue;
    Answer& answer = applications[lowercase(name)];
    const json::value& instances = value_at(application, {"instance"});
    if (!instances.is_structured() && !instances.is_null()) answer.skip("its instances are no list");
    for (const json::value& entry : one_or_more(instances))
      answer.add([&] { return instance_of(entry, use_hostnames); });
  }
  if (applications.empty() && !one_or_more(listed).empty())
    throw std::runtime_error("no application has a name");
  return applications;
}

Eureka::Eureka(QueryContext& context, EurekaOptions options)
    : query(context, "eureka", ""), context_(context), options_(std::move(options)) {
  task_.start(follow());
}

Task<Eureka::Applications> Eureka::fetch(const EurekaOptions::Server& server) {
  http_client::Request request =
      json_request(server.url, "/apps/", options_.tls.value_or(net::TlsClientOptions{}));
  // Netflix's server compresses whether it is asked to or not.
  request.headers.emplace_back("Accept-Encoding", "gzip");
  // One that has frozen must leave the others time within the wait for readiness.
  if (query.status().state == SourceStatus::State::waiting && options_.servers.size() > 1)
    request.timeout = first_timeout;
  if (Arena arena; !server.login.empty())
    request.headers.emplace_back("Authorization",
                                 "Basic " + net::encode_base64(http::percent_decode(server.login, arena)));
  http_client::Response response = co_await http_client::fetch(context_.resolver, std::move(request));
  if (response.status != 200) throw Refusal(response.status, "");
  auto parse = [body = std::move(response.body),
                coding = std::string(response.headers.joined("Content-Encoding").value_or("")),
                use_hostnames = options_.use_hostnames] {
    return coding.empty() ? applications_in(body, use_hostnames)
                          : applications_in(decoded(body, coding), use_hostnames);
  };
  co_return co_await net::result_on(context_.readers, std::move(parse));
}

bool Eureka::believes(const Applications& fetched) {
  const bool has_lost_all = fetched.empty() && applications_ && !applications_->empty();
  empty_since_ = has_lost_all ? std::min(empty_since_, Clock::now()) : never;
  return !has_lost_all || Clock::now() - empty_since_ >= refreshes_to_believe_empty * options_.refresh;
}

Task<> Eureka::follow() {
  // It stays with a server that answers, since its peers may be a little ahead or behind.
  std::size_t current = 0;
  while (true) {
    std::string faults;
    std::size_t failed = 0;
    for (; failed < options_.servers.size(); ++failed, current = (current + 1) % options_.servers.size()) {
      try {
        Applications fetched = co_await fetch(options_.servers[current]);
        if (!believes(fetched)) throw std::runtime_error("its whole registry is empty, as after a restart");
        applications_ = std::move(fetched);
        break;
      } catch (const std::exception& error) {
        faults += fmt::format("{}{}: {}", faults.empty() ? "" : "; ", options_.servers[current].url.authority,
                              cause_of(error));
      }
    }
    Duration pause = options_.refresh;
    if (failed < options_.servers.size()) {
      query.succeed();
      query.changed.notify();
    } else {
      query.fail(faults);
      pause = query.backoff();
    }
    co_await net::sleep_for(pause);
  }
}

std::unique_ptr<EndpointSource> Eureka::endpoints(const Target& target, net::Job& observer) {
  const auto read = [name = lowercase(target.name)](const Eureka& eureka) -> std::optional<Answer> {
    if (!eureka.applications_) return std::nullopt;
    const auto found = eureka.applications_->find(name);
    return found != eureka.applications_->end() ? found->second
                                                : Answer{.warning = "Eureka has no such application"};
  };
  return std::make_unique<QuerySource<Answer, Eureka>>(shared_from_this(), observer, read);
}

std::unique_ptr<ServiceSource> Eureka::services(net::Job& observer) {
  const auto read = [](const Eureka& eureka) -> std::optional<ServiceNames> {
    if (!eureka.applications_) return std::nullopt;
    ServiceNames names;
    for (const auto& [name, answer] : *eureka.applications_) names.insert(name);
    return names;
  };
  return std::make_unique<QuerySource<ServiceNames, Eureka>>(shared_from_this(), observer, read);
}

}  // namespace tidegate::discovery

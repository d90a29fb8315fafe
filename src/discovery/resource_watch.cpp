#include "tidegate/discovery/resource_watch.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "kubernetes_reply.hpp"
#include "tidegate/base/json_reader.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/http/header_values.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::discovery {

namespace json = boost::json;

namespace {

constexpr std::size_t max_page_size = 500;
// After a page that was too large, the next grow again while they stay under this.
constexpr std::size_t small_page_bytes = 8 * 1024 * 1024;
// A server that has just started may not know its CRDs yet.
constexpr Duration min_absence = 30s;
constexpr Duration absence_interval = 2s;
constexpr std::size_t max_objects = 500'000;
// The API server stores no object over a few MiB.
constexpr std::size_t max_event_size = 16 * 1024 * 1024;
// A server that has frozen is noticed when it fails to end a watch on time.
constexpr auto shortest_watch = 30s;
constexpr auto watch_spread = 15s;
// A watch from a version that the server has not reached, as after a restore, is silent and reports no fault.
constexpr Duration max_silence = 5min;
constexpr Duration min_watch_interval = 1s;
constexpr int not_found = 404;

std::string key_of(const json::value& object) {
  return fmt::format("{}/{}", text_at(object, {"metadata", "namespace"}),
                     text_at(object, {"metadata", "name"}));
}

Refusal refusal_in(int status, const http::Headers& headers, std::string_view body) {
  const json::value parsed = parse_json(body);
  return {status, text_at(parsed, {"message"}), http::retry_after_in(headers)};
}

}  // namespace

std::string Collection::path_of(std::string_view api_version, std::string_view namespace_name,
                                std::string_view plural) {
  return fmt::format("/{}/{}{}{}/{}", contains(api_version, "/") ? "apis" : "api", api_version,
                     namespace_name.empty() ? "" : "/namespaces/", namespace_name, plural);
}

ResourceWatch::ResourceWatch(QueryContext& context, std::shared_ptr<const KubernetesClient> client,
                             Collection collection, OnChange on_change)
    : query(context, "kubernetes", collection.path),
      context_(context),
      client_(std::move(client)),
      collection_(std::move(collection)),
      on_change_(std::move(on_change)) {
  task_.start(follow());
}

Task<> ResourceWatch::follow() {
  while (true) {
    const Time began = Clock::now();
    Duration pause{};
    try {
      bool exists = true;
      if (version_.empty() || began - version_moved_at_ > max_silence) exists = co_await list();
      if (exists) co_await watch();
      pause = began + (exists ? min_watch_interval : absence_interval) - Clock::now();
    } catch (const std::exception& error) {
      // The server that answers next may have another history.
      version_.clear();
      absent_since_ = never;
      query.fail(cause_of(error));
      pause = query.backoff(error);
    }
    confirmation_.clear();
    co_await net::sleep_for(pause);
  }
}

std::string ResourceWatch::target(std::string_view parameters) const {
  return fmt::format("{}?{}{}{}", collection_.path, parameters,
                     collection_.field_selector.empty() ? "" : "&fieldSelector=",
                     http::percent_encode(collection_.field_selector));
}

Task<bool> ResourceWatch::list() {
  std::size_t page_size = max_page_size;
  std::vector<json::value> objects;
  std::size_t count = 0;
  std::string next_page;
  std::string version;
  while (version.empty() || !next_page.empty()) {
    std::string parameters = fmt::format("limit={}", page_size);
    if (!next_page.empty()) parameters += "&continue=" + http::percent_encode(next_page);
    http_client::Request request = co_await client_->request(target(parameters));
    http_client::Response reply;
    try {
      reply = co_await http_client::fetch(context_.resolver, std::move(request));
    } catch (const http_client::TooLarge&) {
      if (page_size == 1) throw;
      page_size = std::max<std::size_t>(page_size / 10, 1);
      continue;
    }
    const bool is_small = reply.body.size() < small_page_bytes;
    if (reply.status == not_found && collection_.is_custom) {
      take_absence();
      co_return false;
    }
    if (reply.status != 200) throw refusal_in(reply.status, reply.headers, reply.body);
    auto parse = [body = std::move(reply.body), collection = collection_] {
      return ObjectPage(body, collection);
    };
    ObjectPage page = co_await net::result_on(context_.readers, std::move(parse));
    next_page = page.next;
    version = page.version;
    count += next_page.empty() ? page.objects.size() : std::max(page.objects.size(), page_size);
    if (count > max_objects)
      throw std::runtime_error(fmt::format("the list has more than {} objects", max_objects));
    std::ranges::move(page.objects, std::back_inserter(objects));
    if (is_small) page_size = std::min(2 * page_size, max_page_size);
  }

  absent_since_ = never;
  version_ = version;
  version_moved_at_ = Clock::now();
  take_list(objects);
  co_return true;
}

void ResourceWatch::take_absence() {
  version_.clear();
  absent_since_ = std::min(absent_since_, Clock::now());
  if (!has_listed_ || Clock::now() - absent_since_ >= min_absence) take_list({});
  query.succeed();
}

void ResourceWatch::take_list(const std::vector<json::value>& objects) {
  TextMap<std::string> missing = versions_;
  for (const json::value& object : objects) {
    missing.erase(key_of(object));
    take_object(object);
  }
  for (const auto& [key, version] : missing) {
    versions_.erase(key);
    on_change_(key, nullptr);
  }
  if (!std::exchange(has_listed_, true)) query.changed.notify();
}

Task<> ResourceWatch::watch() {
  const std::chrono::seconds length =
      shortest_watch + std::chrono::seconds(thread_random().below(watch_spread.count()));
  const std::string parameters =
      fmt::format("watch=1&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}", length.count(),
                  http::percent_encode(version_));
  http_client::Request request = co_await client_->request(target(parameters));
  request.max_body = UINT64_MAX;
  http_client::ResponseStream stream = co_await http_client::open(context_.resolver, std::move(request));
  if (stream.status() == WatchEvent::gone || (stream.status() == not_found && collection_.is_custom))
    co_return version_.clear();
  if (stream.status() != 200) {
    const std::string_view body = co_await stream.read_some(QueryContext::reply_timeout);
    throw refusal_in(stream.status(), stream.headers(), body);
  }
  if (query.status().state == SourceStatus::State::failing) {
    confirmation_.set_after(min_watch_interval);
  } else {
    query.succeed();
  }
  bool has_event = false;

  const Time opened = Clock::now();
  for (std::string line; !version_.empty();) {
    const Duration left =
        std::max(std::chrono::ceil<std::chrono::seconds>(opened + length - Clock::now()), 0s) +
        QueryContext::reply_timeout;
    std::string_view bytes = co_await stream.read_some(left);
    if (bytes.empty()) break;
    while (!bytes.empty() && !version_.empty()) {
      const bool ends_line = contains(bytes, "\n");
      line += take_until(bytes, '\n');
      if (line.size() > max_event_size) throw std::runtime_error("an event of the watch is too large");
      if (!ends_line) break;
      take_event(line);
      has_event = true;
      line.clear();
    }
  }
  if (!has_event && Clock::now() - opened < min_watch_interval)
    throw std::runtime_error("the watch ended at once");
}

void ResourceWatch::take_event(std::string_view line) {
  const WatchEvent event(line);
  const json::value& object = event.object;
  if (event.type == WatchEvent::Type::expired) return version_.clear();
  if (event.type == WatchEvent::Type::deleted) {
    if (versions_.erase(key_of(object)) > 0) on_change_(key_of(object), nullptr);
  } else if (event.type == WatchEvent::Type::changed) {
    take_object(collection_.reduce ? collection_.reduce(object) : object);
  }
  if (versions_.size() > max_objects)
    throw std::runtime_error(fmt::format("there are more than {} objects", max_objects));
  if (std::exchange(version_, version_of(object)) != version_of(object)) version_moved_at_ = Clock::now();

  query.succeed();
}

void ResourceWatch::take_object(const json::value& object) {
  const std::string key = key_of(object);
  // Another cluster's object may have the same version.
  const std::string version = fmt::format("{} {}", text_at(object, {"metadata", "uid"}), version_of(object));
  if (std::exchange(versions_[key], version) != version) on_change_(key, &object);
}

}  // namespace tidegate::discovery

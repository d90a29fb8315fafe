#include "resource_watch.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/json_reader.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::discovery {

namespace json = boost::json;

namespace {

constexpr std::size_t page_size = 500;
constexpr std::size_t max_objects = 500'000;
// The API server stores no object over a few MiB.
constexpr std::size_t max_event_size = 16 * 1024 * 1024;
// A server that has frozen is noticed when it fails to end a watch on time.
constexpr auto shortest_watch = 30s;
constexpr auto watch_spread = 15s;
// A watch from a version that the server has not reached, as after a restore, is silent and reports no fault.
constexpr Duration max_silence = 5min;
constexpr Duration min_watch_interval = 1s;
constexpr int gone = 410;

std::string key_of(const json::value& object) {
  return fmt::format("{}/{}", text_at(object, {"metadata", "namespace"}),
                     text_at(object, {"metadata", "name"}));
}

std::string_view version_of(const json::value& object) {
  return text_at(object, {"metadata", "resourceVersion"});
}

std::runtime_error refusal_in(int status, std::string_view body) {
  const json::value parsed = parse_json(body);
  return refusal(status, text_at(parsed, {"message"}));
}

}  // namespace

ResourceWatch::ResourceWatch(QueryContext& context, std::shared_ptr<const KubernetesClient> client,
                             std::string path, OnChange on_change)
    : query(context, "kubernetes", path),
      context_(context),
      client_(std::move(client)),
      path_(std::move(path)),
      on_change_(std::move(on_change)) {
  task_.start(follow());
}

Task<> ResourceWatch::follow() {
  while (true) {
    const Time began = Clock::now();
    Duration pause{};
    try {
      if (version_.empty() || began - version_moved_at_ > max_silence) co_await list();
      co_await watch();
      pause = began + min_watch_interval - Clock::now();
    } catch (const std::exception& error) {
      // The server that answers next may have another history.
      version_.clear();
      query.fail(error.what());
      pause = query.backoff();
    }
    confirmation_.clear();
    co_await net::sleep_for(pause);
  }
}

Task<> ResourceWatch::list() {
  std::vector<json::value> pages;
  std::size_t count = 0;
  std::string next_page;
  do {
    std::string target = fmt::format("{}?limit={}", path_, page_size);
    if (!next_page.empty()) target += "&continue=" + http::percent_encode(next_page);
    http_client::Request request = co_await client_->request(std::move(target));
    http_client::Response reply = co_await http_client::fetch(context_.resolver, std::move(request));
    if (reply.status != 200) throw refusal_in(reply.status, reply.body);
    auto parse = [body = std::move(reply.body)] { return parse_json(body); };
    json::value page = co_await net::result_on(context_.readers, std::move(parse));
    const auto is_object = [](const json::value& item) { return !version_of(item).empty(); };
    const auto items = items_at(page, {"items"});
    if (!value_at(page, {"items"}).is_array() || !is_object(page) ||
        (!items.empty() && std::ranges::none_of(items, is_object)))
      throw std::runtime_error("the reply is no list of objects");
    next_page = text_at(page, {"metadata", "continue"});
    count += next_page.empty() ? items.size() : std::max(items.size(), page_size);
    if (count > max_objects)
      throw std::runtime_error(fmt::format("the list has more than {} objects", max_objects));
    pages.push_back(std::move(page));
  } while (!next_page.empty());

  TextMap<std::string> missing = versions_;
  for (const json::value& page : pages) {
    for (const json::value& object : items_at(page, {"items"})) {
      missing.erase(key_of(object));
      take_object(object);
    }
  }
  for (const auto& [key, version] : missing) {
    versions_.erase(key);
    on_change_(key, nullptr);
  }
  version_ = version_of(pages.back());
  version_moved_at_ = Clock::now();
  if (!std::exchange(has_listed_, true)) query.changed.notify();
}

Task<> ResourceWatch::watch() {
  const std::chrono::seconds length =
      shortest_watch + std::chrono::seconds(thread_random().below(watch_spread.count()));
  std::string target = fmt::format("{}?watch=1&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                                   path_, length.count(), http::percent_encode(version_));
  http_client::Request request = co_await client_->request(std::move(target));
  request.max_body = UINT64_MAX;
  http_client::ResponseStream stream = co_await http_client::open(context_.resolver, std::move(request));
  if (stream.status() == gone) co_return version_.clear();
  if (stream.status() != 200) {
    const std::string_view body = co_await stream.read_some(QueryContext::reply_timeout);
    throw refusal_in(stream.status(), body);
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
    while (contains(bytes, "\n") && !version_.empty()) {
      line += take_until(bytes, '\n');
      take_event(line);
      has_event = true;
      line.clear();
    }
    line += bytes;
    if (line.size() > max_event_size) throw std::runtime_error("an event of the watch is too large");
  }
  if (!has_event && Clock::now() - opened < min_watch_interval)
    throw std::runtime_error("the watch ended at once");
}

void ResourceWatch::take_event(std::string_view line) {
  const json::value event = parse_json(line);
  const json::value& object = value_at(event, {"object"});
  const std::string_view type = text_at(event, {"type"});
  if (type == "ERROR") {
    const auto code = static_cast<int>(integer_at(object, {"code"}).value_or(0));
    if (code != gone) throw refusal(code, text_at(object, {"message"}));

    return version_.clear();
  }
  if (version_of(object).empty() ||
      (type != "ADDED" && type != "MODIFIED" && type != "DELETED" && type != "BOOKMARK"))
    throw std::runtime_error("the watch sent something that is no event");
  if (type == "DELETED") {
    if (versions_.erase(key_of(object)) > 0) on_change_(key_of(object), nullptr);
  } else if (type != "BOOKMARK") {
    take_object(object);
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

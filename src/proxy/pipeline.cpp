#include "pipeline.hpp"

#include "message_checks.hpp"
#include "tidegate/proxy/forwarding.hpp"

namespace tidegate::proxy {

using filters::Verdict;
using http::Field;
using WaitLimit = http::Exchange::WaitLimit;

/// Runs a route from one of its layers on, for a copy of a request.
class Pipeline::DetachedLayers final : public http::Handler {
 public:
  DetachedLayers(const Pipeline& original, std::size_t first)
      : original_(*original.exchange_), route_(original.route_), first_(first) {}

  Task<> handle(http::Exchange& copy) override {
    route_->route->copy_choices(original_, copy);
    // A filter may have changed the header, from which the copy takes its id.
    const http::SavedHead head(copy.request);
    copy.request.headers.set("X-Request-Id", original_.request_id());
    copy.request_id();
    head.restore(copy.request);
    return copy.attach<Pipeline>().serve(copy, route_, first_);
  }

 private:
  http::Exchange& original_;
  RouteRefPtr route_;
  std::size_t first_;
};

class Pipeline::RemainingLayers final : public filters::Next::RemainingLayers {
 public:
  RemainingLayers(Pipeline& pipeline, std::size_t first) : pipeline_(pipeline), first_(first) {}

  Task<> run() override {
    // A refusal needs no wait, so a filter that retried for ever would hold the worker.
    if (++calls_ > filters::Next::max_calls)
      throw std::logic_error(
          fmt::format("the rest of the route was called over {} times", filters::Next::max_calls));
    http::Exchange& exchange = *pipeline_.exchange_;
    if (exchange.stopped()) throw http::Exchange::Stopped();
    if (pipeline_.has_action_) {
      exchange.response.clear();
      exchange.failure = {};
    }
    return pipeline_.run(first_);
  }

  std::unique_ptr<http::Handler> detach() override {
    return std::make_unique<DetachedLayers>(pipeline_, first_);
  }

  bool can_repeat() const override {
    return !pipeline_.exchange_->stopped() && upstream::can_resend(*pipeline_.exchange_);
  }
  bool has_run() const { return calls_ > 0; }

 private:
  Pipeline& pipeline_;
  std::size_t first_;
  int calls_ = 0;
};

Task<> Pipeline::serve(http::Exchange& exchange, const RouteRefPtr& route, std::size_t first) {
  exchange_ = &exchange;
  route_ = route;
  layers_ = route->route->layers;
  has_action_ = true;
  came_with_body_ = exchange.request.body != nullptr;
  return run(first);
}

Task<> Pipeline::pass_early_reply(http::Exchange& exchange, const RouteRefPtr& route,
                                  std::span<const Layer> layers) {
  exchange_ = &exchange;
  route_ = route;
  layers_ = layers;
  has_action_ = false;
  return run(0);
}

Task<> Pipeline::run(std::size_t first) {
  http::Exchange& exchange = *exchange_;
  // The time that the rest takes is not the wrapping filter's.
  std::optional<WaitLimit> lifted;
  if (first > 0) lifted.emplace(exchange);
  std::size_t reached = first;
  std::string_view running;
  try {
    Verdict verdict = Verdict::pass;
    for (; verdict == Verdict::pass && reached < layers_.size(); ++reached) {
      const filters::Filter& filter = *layers_[reached].filter;
      running = layers_[reached].type;
      verdict = filter.on_request(exchange);
      if (verdict == Verdict::pass || verdict == Verdict::replied) continue;

      const WaitLimit limit(
          exchange, filter.sets_own_deadline() ? std::nullopt : std::optional(route()->wait_limit), running);
      if (verdict == Verdict::wait) verdict = co_await filter.on_request_async(exchange);
      if (verdict != Verdict::wrap) continue;
      RemainingLayers rest(*this, reached + 1);
      co_await filter.handle(exchange, filters::Next(rest));
      if (!rest.has_run()) verdict = Verdict::replied;
    }
    for (std::size_t later = reached; verdict == Verdict::replied && later < layers_.size(); ++later) {
      running = layers_[later].type;
      layers_[later].filter->on_skipped(exchange);
    }
    // A filter that refused a request, and then passed it by mistake, must not let it through.
    if (verdict == Verdict::pass && exchange.response.status == 0) {
      running = "the route";
      if (const upstream::UpstreamClient* upstream_client = choose_upstream())
        co_await upstream_client->call(exchange);
    }
    if (exchange.response.status == 0)
      exchange.stopped()
          ? exchange.refuse_as_stopped()
          : exchange.refuse(http::Reason::internal_error, fmt::format("{} left no response", running));
  } catch (...) {
    exchange.refuse_for_exception(running);
  }
  pass_response(first, reached);
  if (first > 0) co_return;
  status_ = exchange.logged_status();
}

const upstream::UpstreamClient* Pipeline::choose_upstream() const {
  const upstream::UpstreamClient* upstream_client = has_action_ ? route()->run_action(*exchange_) : nullptr;
  if (upstream_client == nullptr || !apply_max_forwards(*exchange_)) return nullptr;
  return layers_.empty() || check_request(*exchange_, came_with_body_) ? upstream_client : nullptr;
}

void Pipeline::adopt_response() const {
  http::Response& response = exchange_->response;
  if (std::exchange(response.has_common_headers, true)) return;
  if (response.origin == http::Response::Origin::problem) route()->shape_refusal(*exchange_);
  response.needs_body = response.body != nullptr;
  http::Headers& headers = response.headers;
  if (!headers.has(Field::date)) headers.add_borrowed(Field::date, "Date", exchange_->keep(http_date()));
  headers.remove_any(http::set_of(Field::x_request_id));
  headers.add_borrowed(Field::x_request_id, "X-Request-Id", exchange_->request_id());
}

void Pipeline::pass_response(std::size_t first, std::size_t reached) const {
  adopt_response();
  while (reached > first) {
    const Layer& layer = layers_[--reached];
    try {
      layer.filter->on_response(*exchange_);
    } catch (...) {
      exchange_->refuse_for_exception(layer.type);
    }
    check_response(*exchange_, layer.type);
    adopt_response();
  }
}

}  // namespace tidegate::proxy

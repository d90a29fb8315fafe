#pragma once

#include "tidegate/proxy/worker_state.hpp"

namespace tidegate::proxy {

/// One request's way through its route's layers and back. It keeps the route for as long as the exchange
/// lasts.
class Pipeline final : public http::Exchange::Attachment {
 public:
  using RouteRefPtr = boost::intrusive_ptr<WorkerState::RouteRef>;

  /// `first` is the layer to start at.
  Task<> serve(http::Exchange& exchange, const RouteRefPtr& route, std::size_t first = 0);
  /// For a request that has its response already, which stands in for the route's action.
  Task<> pass_early_reply(http::Exchange& exchange, const RouteRefPtr& route, std::span<const Layer> layers);

  /// Null until it has started.
  const Route* route() const { return route_ ? route_->route.get() : nullptr; }
  /// As the observers are to see it. 0 until the outermost layer has returned.
  int status() const { return status_; }

  void reset() override {
    route_.reset();
    status_ = 0;
  }

 private:
  class RemainingLayers;
  class DetachedLayers;

  /// Runs the layers from `first` up to one that answers or wraps the rest, or else the action; and then
  /// those layers in reverse.
  Task<> run(std::size_t first);
  /// Null if the request has been answered instead.
  const upstream::UpstreamClient* choose_upstream() const;
  /// Once for each response: shapes a refusal, and adds the headers that every response has.
  void adopt_response() const;
  void pass_response(std::size_t first, std::size_t reached) const;

  http::Exchange* exchange_ = nullptr;
  RouteRefPtr route_;
  std::span<const Layer> layers_;
  int status_ = 0;
  bool has_action_ = false;
  bool came_with_body_ = false;
};

}  // namespace tidegate::proxy

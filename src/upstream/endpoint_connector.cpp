#include "tidegate/upstream/endpoint_connector.hpp"

#include "tidegate/http1/http1.hpp"
#include "tidegate/http2/http2.hpp"

namespace tidegate::upstream {

namespace {

PoolMaker pool_maker(Protocol protocol, const http::Destination& destination,
                     const std::shared_ptr<ThreadPool>& threads,
                     ThreadAffinity affinity = ThreadAffinity::all_threads) {
  PoolMaker direct = [protocol, destination] { return make_pool(protocol, destination); };
  return threads ? pools_on_threads(threads, std::move(direct), affinity) : direct;
}

}  // namespace

std::unique_ptr<http::Pool> make_pool(Protocol protocol, http::Destination destination) {
  return (protocol == Protocol::http2 ? http2::make_pool : http1::make_pool)(std::move(destination));
}

EndpointConnector::EndpointConnector(http::Destination to, Protocol speaks,
                                     std::shared_ptr<ThreadPool> on_threads)
    : destination(std::move(to)),
      protocol(speaks),
      threads(std::move(on_threads)),
      make_pool(pool_maker(speaks, destination, threads)) {
  if (speaks != Protocol::http1) make_tunnel_pool = pool_maker(Protocol::http1, destination, threads);
}

std::unique_ptr<http::Pool> EndpointConnector::make_private_pool(bool tunnels) const {
  return pool_maker(tunnels ? Protocol::http1 : protocol, destination, threads, ThreadAffinity::one_thread)();
}

}  // namespace tidegate::upstream

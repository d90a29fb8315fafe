#include "tidegate/http/pool.hpp"

#include "tidegate/net/tls_context.hpp"

namespace tidegate::http {

std::unique_ptr<net::Stream> Destination::connect(net::Job& owner, std::string_view protocol) const {
  auto stream = std::make_unique<net::Stream>(address, owner, reserve);
  if (tls) stream->start_tls(tls->connect(protocol));
  return stream;
}

bool finish_connecting(net::Stream& stream, const net::Timer& deadline, Failure& failure) {
  using OpenState = net::Stream::OpenState;
  const OpenState state = stream.open();
  if (state == OpenState::connect_failed) failure = {Reason::upstream_connect, stream.error()};
  if (state == OpenState::tls_failed) failure = {Reason::upstream_tls, stream.error()};
  if (state == OpenState::pending && deadline.expired())
    failure = {Reason::upstream_connect, "timed out while connecting"};
  if (failure && stream.lacks_resources())
    failure = {Reason::overloaded, "the gateway cannot open a connection: " + stream.error()};
  return state == OpenState::open;
}

}  // namespace tidegate::http

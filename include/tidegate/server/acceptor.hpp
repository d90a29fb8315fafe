#pragma once

#include "tidegate/base/descriptor.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/descriptors.hpp"
#include "tidegate/net/timer.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::server {

/// Accepts on a listening socket that other workers may accept on too.
class Acceptor final : net::Job, net::Watcher {
 public:
  using OnAccept = std::function<void(Descriptor socket, const net::Ip& peer)>;

  Acceptor(std::shared_ptr<Descriptor> socket, net::ReservedFds reserve, OnAccept on_accept);
  ~Acceptor() override;

  /// Takes those that are waiting, which closing the socket would reset.
  void accept_waiting();

 private:
  void notify(std::uint32_t /*events*/) override { wake(); }
  void run() override;
  void watch();
  bool accept_one();
  bool has_waiting();
  void pause(int error);

  std::shared_ptr<Descriptor> socket_;
  net::ReservedFds reserve_;
  OnAccept on_accept_;
  /// Since when clients have waited for a descriptor without a break.
  Time short_since_ = never;
  net::Timer pause_{*this};
};

}  // namespace tidegate::server

#pragma once

#include <stdexcept>
#include <string>

#include <boost/asio/local/stream_protocol.hpp>

#include "tidegate/base/descriptor.hpp"
#include "tidegate/net/task.hpp"

namespace tidegate::server {

/// The Unix socket between the two processes of an upgrade. A message is the sizes of its head and its
/// payload, as two 32-bit numbers in the machine's order, and then both. A descriptor may come with its first
/// byte.
class HandoverChannel {
 public:
  static constexpr std::size_t max_part_size = std::size_t{1} << 30;

  struct Message {
    std::string head;
    std::string payload;
    Descriptor descriptor;
  };

  /// What both operations throw once the other process has gone.
  class Closed : public std::runtime_error {
   public:
    Closed() : std::runtime_error("the other process has gone") {}
  };

  /// For the calling worker.
  explicit HandoverChannel(Descriptor socket);

  Task<> send(std::string head, std::string payload = {}, int descriptor = -1);
  Task<Message> receive();
  void close() { socket_.close(); }

 private:
  boost::asio::local::stream_protocol::socket socket_;
};

}  // namespace tidegate::server

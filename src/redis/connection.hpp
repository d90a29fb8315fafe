#pragma once

#include <deque>

#include "tidegate/net/stream.hpp"
#include "tidegate/net/timer.hpp"
#include "tidegate/redis/node.hpp"
#include "tidegate/redis/reply.hpp"

namespace tidegate::redis {

/// A pipelined connection to one node. It connects, and reconnects, when there is something to send.
class Connection final : net::Job {
 public:
  static constexpr std::size_t max_pending = 16384;

  explicit Connection(std::shared_ptr<Node> node);
  ~Connection() override;

  /// `done` runs once, possibly at once, unless the connection is destroyed first. It must not destroy it.
  void send(const std::vector<std::string>& command, OnReply done);
  bool idle() const { return pending_.empty(); }
  const std::shared_ptr<Node>& node() const { return node_; }

  /// For the commands that are sent from here on.
  Duration timeout{};

 private:
  class Parser;
  struct Pending {
    Time deadline;
    OnReply done;
  };

  void run() override;
  void connect();
  /// Returns why the connection has ended, or empty text.
  std::string exchange();
  std::string take_replies();
  void time_out();
  void close(const std::string& cause);

  std::shared_ptr<Node> node_;

  std::unique_ptr<net::Stream> stream_;
  std::unique_ptr<Parser> parser_;
  /// Commands wait here until the login has passed, so that none runs as another user or in another database.
  std::string unsent_;
  std::vector<std::vector<std::string>> login_;
  std::size_t login_replies_due_ = 0;
  std::deque<Pending> pending_;
  /// How many of the first pending commands have timed out.
  std::size_t overdue_ = 0;
  std::uint64_t epoch_ = 0;
  bool taking_replies_ = false;
  net::Timer timer_{*this};
};

}  // namespace tidegate::redis

#pragma once

#include <boost/json/value.hpp>

#include "tidegate/gateway/gateway.hpp"
#include "tidegate/net/task_handle.hpp"
#include "tidegate/server/admin_listener.hpp"
#include "tidegate/server/child_process.hpp"
#include "tidegate/server/handover_channel.hpp"

namespace tidegate::gateway {

/// The old process's side of one upgrade. It serves on until the new one does.
class Upgrade final : net::Job {
 public:
  /// `done` runs once. Throws std::runtime_error if the command cannot be started.
  Upgrade(const Gateway& gateway, const server::AdminListener& admin, const std::vector<std::string>& command,
          std::vector<server::Binding> sockets, Gateway::OnUpgrade done);

  bool is_under_way() const { return static_cast<bool>(done_); }
  /// The new process may have read the config, and opened the log, before this was asked for.
  void note_reload() { must_reload_ = true; }
  /// Ends the new process, unless that serves already.
  void cancel(std::string why);
  /// For after the drain. `then` runs once the last charges and the admin listener's replies have left.
  void finish(std::function<void()> then);

 private:
  void run() override;
  Task<> converse();
  Task<> offer_sockets();
  Task<> send_state();
  /// Throws std::runtime_error with the new process's own words, if it says that it has failed.
  Task<boost::json::value> await_answer(std::string_view type);
  Task<> send_charges();
  Task<> forward_charges();
  /// `why` is empty if only the way that the new process ends can tell.
  void fail(std::string why, Duration time_to_exit);
  void stop_journals() const;

  const Gateway& gateway_;
  const server::AdminListener& admin_;
  std::vector<server::Binding> sockets_;
  Gateway::OnUpgrade done_;
  const Duration timeout_ = gateway_.snapshot().options.server.upgrade_timeout;
  /// Those whose usage has been sent.
  std::vector<std::shared_ptr<const ratelimit::Limit>> limits_;
  std::optional<server::HandoverChannel> channel_;
  std::optional<server::ChildProcess> child_;
  /// Set once it has failed, and waits for the new process to end.
  std::optional<std::string> failure_;
  Time kill_at_ = never;
  std::function<void()> on_finished_;
  Time finish_by_ = never;
  bool must_reload_ = false;
  bool may_be_serving_ = false;
  bool has_sent_all_ = false;
  net::Timer timer_{*this};
  net::TaskHandle task_;
};

}  // namespace tidegate::gateway

#include "upgrade.hpp"

#include <csignal>

#include <fmt/ranges.h>

#include "acme_waits.hpp"
#include "handover_messages.hpp"
#include "tidegate/base/json_reader.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::gateway {

using Closed = server::HandoverChannel::Closed;

namespace {

constexpr Duration poll_interval = 5ms;
/// For a process to exit, and for the last messages and replies to leave.
constexpr Duration grace = 1s;

}  // namespace

Upgrade::Upgrade(const Gateway& gateway, const server::AdminListener& admin,
                 const std::vector<std::string>& command, std::vector<server::Binding> sockets,
                 Gateway::OnUpgrade done)
    : gateway_(gateway), admin_(admin), sockets_(std::move(sockets)), done_(std::move(done)) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::runtime_error("cannot make a socket for the new process: " + errno_text(errno));
  const Descriptor theirs(ends[1]);
  channel_.emplace(Descriptor(ends[0]));
  child_.emplace(command, theirs);
  timer_.set_after(timeout_);
  task_.start(converse());
}

Task<> Upgrade::converse() {
  UpgradeResult result;
  try {
    try {
      co_await offer_sockets();
    } catch (const Closed&) {
      // It may have said why before it went.
    }
    sockets_.clear();
    co_await await_answer("prepared");
    co_await await_orders(gateway_, (timer_.deadline() - net::now()) / 2);
    try {
      co_await send_state();
    } catch (const Closed&) {
      // Likewise.
    }
    const boost::json::value serving = co_await await_answer("serving");
    result.pid = static_cast<int>(integer_at(serving, {"pid"}).value_or(0));
    result.version = text_at(serving, {"release"});
  } catch (const Closed&) {
    co_return fail({}, grace);
  } catch (const std::exception& error) {
    co_return fail(error.what(), grace);
  }
  timer_.clear();
  // It was asked for too late to go with the state.
  if (must_reload_) child_.value().signal(SIGHUP);
  child_.value().release();
  std::exchange(done_, {})(result);
  try {
    co_await forward_charges();
  } catch (const Closed&) {
    log::warn("the new process has gone");
  }
  stop_journals();
  has_sent_all_ = true;
}

Task<> Upgrade::offer_sockets() {
  server::HandoverChannel& channel = channel_.value();
  std::string offer = handover_head("offer", [this](JsonWriter& json) {
    json.member("version", handover_version);
    json.member("deadline_us", to_micros(timer_.deadline().time_since_epoch()));
    json.key("upstreams_with_endpoints").array([&] {
      for (const auto& upstream : gateway_.snapshot().all_upstreams()) {
        if (!upstream->endpoints()->entries.empty()) json.value(upstream->name);
      }
    });
  });
  co_await channel.send(std::move(offer));
  for (const server::Binding& binding : sockets_)
    co_await channel.send(socket_head(binding), {}, binding.socket->get());
  if (const auto& control = admin_.control_socket()) {
    std::string head =
        handover_head("control", [&](JsonWriter& json) { json.member("path", control->path().string()); });
    co_await channel.send(std::move(head), {}, control->socket()->get());
  }
  co_await channel.send(handover_head("start"));
}

Task<boost::json::value> Upgrade::await_answer(std::string_view type) {
  const server::HandoverChannel::Message message = co_await channel_.value().receive();
  boost::json::value head = parse_json(message.head);
  if (text_at(head, {"type"}) != type)
    throw std::runtime_error(
        std::string(unless_empty(text_at(head, {"error"}))
                        .value_or("the new process does not speak the upgrade's format")));
  co_return head;
}

Task<> Upgrade::send_state() {
  server::HandoverChannel& channel = channel_.value();
  for (const auto& [name, limit] : gateway_.snapshot().limits) {
    if (limit->local_store()) limits_.push_back(limit);
  }
  for (const auto& limit : limits_) {
    for (std::size_t part = 0; part < ratelimit::LocalStore::part_count; ++part) {
      const ratelimit::LocalStore::Words words = limit->local_store()->save_part(part);
      if (!words.empty()) co_await channel.send(limit_head("usage", *limit), payload_of(words));
    }
  }
  // These come last, since nothing makes up for their later changes.
  std::vector<std::string> heads = state_heads(gateway_);
  for (std::string& head : heads) co_await channel.send(std::move(head));
  co_await send_charges();
  // Killing it from now on would reset the connections that it has accepted.
  may_be_serving_ = true;
  timer_.set(std::max(timer_.deadline(), net::now() + 2 * grace));
  std::string serve = handover_head(
      "serve", [this](JsonWriter& json) { json.member("reload", std::exchange(must_reload_, false)); });
  co_await channel.send(std::move(serve));
}

Task<> Upgrade::send_charges() {
  for (const auto& limit : limits_) {
    const ratelimit::LocalStore::Words words = limit->local_store()->take_journal();
    if (!words.empty()) co_await channel_.value().send(limit_head("charges", *limit), payload_of(words));
  }
}

// This process still admits the requests that its connections bring while they close.
Task<> Upgrade::forward_charges() {
  for (bool is_last = limits_.empty(); !is_last;) {
    co_await net::sleep_for(poll_interval);
    is_last = static_cast<bool>(on_finished_);
    co_await send_charges();
  }
}

void Upgrade::cancel(std::string why) {
  if (!is_under_way() || failure_) return;
  task_.abandon();
  if (may_be_serving_) {
    child_.value().signal(SIGTERM);
    child_.value().release();
  }
  fail(std::move(why), 0s);
}

void Upgrade::fail(std::string why, Duration time_to_exit) {
  failure_ = std::move(why);
  kill_at_ = net::now() + time_to_exit;
  if (time_to_exit == 0s) child_.value().signal(SIGKILL);
  wake();
}

void Upgrade::finish(std::function<void()> then) {
  on_finished_ = std::move(then);
  finish_by_ = net::now() + grace;
  wake();
}

void Upgrade::run() {
  if (on_finished_) {
    if ((has_sent_all_ && admin_.connections() == 0) || net::now() >= finish_by_)
      return std::exchange(on_finished_, {})();
    return timer_.set_after(poll_interval);
  }
  if (!is_under_way()) return;
  if (!failure_ && timer_.expired())
    fail(fmt::format("the new process did not serve within {} (server.upgrade_timeout), and was killed",
                     format_duration(timeout_)),
         0s);
  if (!failure_) return;

  task_.abandon();
  channel_.reset();
  sockets_.clear();
  stop_journals();
  if (net::now() >= kill_at_) child_.value().signal(SIGKILL);
  const std::optional<std::string>& ending = child_.value().ending();
  if (!ending && net::now() < kill_at_ + grace) return timer_.set_after(poll_interval);
  timer_.clear();
  if (failure_->empty())
    failure_ = fmt::format("the new process {} before it served", ending.value_or("hung up"));
  UpgradeResult result;
  for (std::string_view lines = *failure_; !lines.empty();)
    result.errors.emplace_back(take_until(lines, '\n'));
  std::exchange(done_, {})(result);
}

void Upgrade::stop_journals() const {
  for (const auto& limit : limits_) limit->local_store()->stop_journal();
}

}  // namespace tidegate::gateway

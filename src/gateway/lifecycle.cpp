#include <fmt/ranges.h>

#include "acme_waits.hpp"
#include "gateway_parts.hpp"
#include "tidegate/base/events.hpp"
#include "tidegate/base/log.hpp"

namespace tidegate::gateway {

namespace {

Task<> run_after(Task<> wait, std::function<void()> then) {
  co_await std::move(wait);
  then();
}

}  // namespace

void Gateway::Parts::load(std::vector<server::Binding> inherited, const MakeAdmin& make_admin) {
  listeners.inherit(std::move(inherited));
  reloader.load_first([&](const std::shared_ptr<const Snapshot>& first) {
    workers.emplace(worker_count(*first), sinks);
    memory.emplace(workers->balancer());
    admin_listener.emplace(make_admin());
    commit(first, true, {});
  });
}

void Gateway::Parts::begin_accepting() {
  // First, so that whoever finds the gateway ready can also command it.
  try {
    if (!process.command.empty() && !admin_listener->control_socket())
      admin_listener->open_control_socket(reloader.file());
  } catch (const std::runtime_error& error) {
    log::warn("there is no control socket, so `tidegate reload` needs the admin listener: {}", error.what());
  }
  is_accepting = true;
  listeners.drop_unused();
  distribute(reloader.share_in_force(), [] {});
}

void Gateway::Parts::begin_drain(bool has_successor, std::function<void()> done) {
  if (cluster) {
    done = [both = std::move(done), left = std::make_shared<int>(2)] {
      if (--*left == 0) both();
    };
    cluster->resign(done);
  }
  const auto awaits_order = [this, until = net::now() + longest_wait_for_orders] {
    return should_await_orders(background.acme(), until);
  };
  drain.emplace([this]() -> const server::ServerOptions& { return reloader.in_force().options.server; },
                *workers, listeners.in_use(), has_successor, awaits_order,
                [this, done = std::move(done)] {
                  final_booking.emplace(reloader.share_in_force(),
                                        [this, done] { span_exporter.flush(done); });
                });
  allow_orders();
}

std::string_view Gateway::Parts::objection_to_upgrade() const {
  if (upgrade && upgrade->is_under_way()) return "another upgrade is under way";
  if (drain)
    return drain->has_successor() ? "another upgrade has just replaced this process"
                                  : "the gateway is draining";
  if (::getpid() == 1)
    return "the gateway is process 1, so its container would end with it; replace the container";
  return process.command.empty() ? "the gateway runs inside another program" : "";
}

void Gateway::Parts::end_upgrade(const UpgradeResult& result) {
  if (!result.ok())
    return events::report(
        events::Kind::process, log::Level::error,
        fmt::format("the upgrade failed, and this process serves on: {}", fmt::join(result.errors, "; ")));
  events::info(events::Kind::process, "process {} has taken over, with tidegate {}", result.pid,
               result.version);
  process.on_replaced(result.pid);
  admin_listener->hand_over();
  listeners.hand_over();
  memory->give_up_cache();
  begin_drain(true, [this] { upgrade->finish(process.on_drained); });
}

void Gateway::start(const MakeAdmin& make_admin, const OnStart& done) {
  Parts& parts = *parts_;
  if (parts.process.predecessor) {
    const auto load = [&parts, make_admin](std::vector<server::Binding> sockets) {
      parts.load(std::move(sockets), make_admin);
    };
    const auto serve = [this, &parts](const std::string& control_path, Descriptor control, bool must_reload) {
      if (control) parts.admin_listener->adopt_control_socket(control_path, std::move(control));
      parts.begin_accepting();
      // The old process was ready, and its load balancer must see no change.
      parts.background.end_readiness_wait();
      parts.process.on_taken_over();
      if (!must_reload) return;
      reopen_access_log();
      reload();
    };
    parts.takeover.emplace(*this, std::move(*parts.process.predecessor), Takeover::Steps{load, serve, done});
    return;
  }
  try {
    parts.load(std::move(parts.process.activated_sockets), make_admin);
  } catch (const std::runtime_error& error) {
    return done(error.what());
  }
  parts.acme_wait.start(run_after(await_stored_certificates(*this, 2s), [&parts, done] {
    parts.begin_accepting();
    done({});
  }));
}

void Gateway::upgrade(const OnUpgrade& done) {
  if (const std::string_view objection = parts_->objection_to_upgrade(); !objection.empty())
    return done({{std::string(objection)}, true});
  const auto end = [this, done](const UpgradeResult& result) {
    parts_->end_upgrade(result);
    parts_->allow_orders();
    if (!result.ok()) return done(result);
    // From the answer on, new connections reach only the new process.
    parts_->workers->post_to_all([](server::ConnectionHandler& handler) { handler.drain(true); },
                                 parts_->lifetime.guard([done, result] { done(result); }));
  };
  events::info(events::Kind::process, "upgrading to {}", parts_->process.command.front());
  // The new process starts from the state file, if a registry fails meanwhile.
  parts_->background.sources().flush();
  try {
    parts_->upgrade = std::make_unique<Upgrade>(*this, *parts_->admin_listener, parts_->process.command,
                                                parts_->listeners.to_hand_over(), end);
    parts_->allow_orders();
  } catch (const std::runtime_error& error) {
    end({{error.what()}});
  }
}

void Gateway::drain(std::function<void()> done) {
  if (draining()) return;
  if (parts_->upgrade) parts_->upgrade->cancel("the gateway was told to stop");
  parts_->begin_drain(false, std::move(done));
}

}  // namespace tidegate::gateway

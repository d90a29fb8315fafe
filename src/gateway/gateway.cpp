#include "tidegate/gateway/gateway.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>

#include "acme_waits.hpp"
#include "background_tasks.hpp"
#include "final_booking.hpp"
#include "listeners.hpp"
#include "reloader.hpp"
#include "takeover.hpp"
#include "tidegate/base/events.hpp"
#include "tidegate/cache/environment.hpp"
#include "tidegate/gateway/certificates.hpp"
#include "tidegate/net/socket.hpp"
#include "tidegate/server/admin_listener.hpp"
#include "tidegate/server/drain.hpp"
#include "tidegate/telemetry/sinks.hpp"
#include "upgrade.hpp"

namespace tidegate::gateway {

namespace {

/// Throws std::runtime_error.
Descriptor open_access_log(const LogOptions& options) {
  if (!options.access) return {};
  if (options.access_file.empty()) return Descriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  // Opening a pipe that has no reader must not hang.
  Descriptor file(
      ::open(options.access_file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0640));
  if (!file)
    throw std::runtime_error(
        fmt::format("cannot open the access log {}: {}", options.access_file.string(), errno_text(errno)));
  ::fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

LineWriter::OnDrop warner_of_dropped_lines() {
  return [throttle = std::make_shared<log::Throttle>()](std::string_view cause) {
    if (throttle->allows(Clock::now())) log::warn("the access log is losing lines: {}", cause);
  };
}

std::size_t default_max_connections() {
  // Each client may need an upstream connection, and the gateway needs some descriptors of its own.
  constexpr std::size_t reserve = 64;
  return std::max<std::size_t>(net::raise_descriptor_limit(), reserve + 16) / 2 - reserve / 2;
}

std::size_t worker_count(const Snapshot& snapshot) {
  const std::optional<std::size_t>& workers = snapshot.options.server.workers;
  return workers ? *workers : net::usable_cpus();
}

Task<> run_after(Task<> wait, std::function<void()> then) {
  co_await std::move(wait);
  then();
}

}  // namespace

struct Gateway::Parts {
  Parts(std::filesystem::path file, const net::Resolver::Lookup& lookup, Cluster::Make maker, Process own)
      : reloader(std::move(file), std::bind_front(&Parts::change_to, this),
                 [this] { return cluster ? cluster->prepare_join() : nullptr; }),
        background(lookup),
        make_cluster(std::move(maker)),
        process(std::move(own)) {}

  /// It accepts nothing yet. Throws std::runtime_error, with a line for each cause.
  void load(std::vector<server::Binding> inherited, const MakeAdmin& make_admin) {
    listeners.inherit(std::move(inherited));
    reloader.load_first([&](const std::shared_ptr<const Snapshot>& first) {
      workers.emplace(worker_count(*first), sinks);
      memory.emplace(workers->balancer());
      admin_listener.emplace(make_admin());
      commit(first, true, {});
    });
  }

  void begin_accepting() {
    is_accepting = true;
    listeners.drop_unused();
    distribute(reloader.share_in_force(), [] {});
  }

  void change_to(const std::shared_ptr<const Snapshot>& next, ReloadResult result, OnReload done) {
    if (drain && (drain->closed_listeners() || drain->has_successor()))
      throw std::runtime_error("the gateway is draining");
    if (!cluster) awaits_cluster = false;
    result.needs_restart = needs_restart(*next);
    const bool moves_log = reloader.in_force().options.log.access != next->options.log.access;
    commit(next, moves_log,
           [this, old = reloader.share_in_force(), result = std::move(result), done = std::move(done)] {
             record_certificate_changes(old->options, reloader.in_force().options);
             if (on_replaced) on_replaced(old);
             done(result);
           });
  }

  std::vector<std::string> needs_restart(const Snapshot& snapshot) const {
    if (worker_count(snapshot) == workers->size()) return {};
    return {"server.workers"};
  }

  /// If it throws, which it does before it touches anything, `done` never runs.
  void commit(const std::shared_ptr<const Snapshot>& next, bool moves_log, std::function<void()> done) {
    const Options& options = next->options;
    server::BindFailures failures;
    std::vector<server::Binding> bound = listeners.bind(options, failures);
    Descriptor access_log = moves_log ? open_access_log(options.log) : Descriptor();

    if (access_log) sinks.access_log.redirect(std::move(access_log));
    log::set_level(options.log.level);
    listeners.use(std::move(bound));
    background.apply(*next);
    follow_cluster(options.kubernetes, failures);
    workers->balancer().max_connections = options.server.max_connections.value_or(auto_max_connections);
    memory->configure(options.server.max_memory, next->cache ? next->cache->store : nullptr);
    span_exporter.configure(next->telemetry_settings.tracing);
    config_changed.notify();
    distribute(next, lifetime.guard([this, done = std::move(done)] {
      background.drop_all_but(reloader.in_force());
      if (done) background.when_applied(done);
    }));
  }

  /// Gives the admin listener and the workers the config, and the sockets if it is time to accept.
  void distribute(const std::shared_ptr<const Snapshot>& next, std::function<void()> done) {
    if (is_accepting) admin_listener->apply(listeners.in_use(), next->options.admin);
    workers->post_to_all(
        [next, bound = is_accepting ? listeners.in_use() : std::vector<server::Binding>()](
            server::ConnectionHandler& handler) { handler.apply(next, next->options.server, bound); },
        std::move(done));
    if (is_accepting) listeners.announce();
    allow_orders();
  }

  void allow_orders() const {
    if (acme::Manager* manager = background.acme())
      manager->set_ordering(is_accepting && !drain && !(upgrade && upgrade->is_under_way()));
  }

  void begin_drain(bool has_successor, std::function<void()> done) {
    if (cluster) {
      done = [both = std::move(done), left = std::make_shared<int>(2)] {
        if (--*left == 0) both();
      };
      cluster->resign(done);
    }
    drain.emplace([this]() -> const server::ServerOptions& { return reloader.in_force().options.server; },
                  *workers, listeners.in_use(), has_successor,
                  [this, done = std::move(done)] {
                    final_booking.emplace(reloader.share_in_force(),
                                          [this, done] { span_exporter.flush(done); });
                  });
    allow_orders();
  }

  std::string_view objection_to_upgrade() const {
    if (upgrade && upgrade->is_under_way()) return "another upgrade is under way";
    if (drain)
      return drain->has_successor() ? "another upgrade has just replaced this process"
                                    : "the gateway is draining";
    if (::getpid() == 1)
      return "the gateway is process 1, so its container would end with it; replace the container";
    return process.command.empty() ? "the gateway runs inside another program" : "";
  }

  void end_upgrade(const UpgradeResult& result) {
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

  void follow_cluster(const std::optional<ClusterOptions>& options, const server::BindFailures& failures) {
    if (drain) return;
    if (!options) return cluster.reset();
    if (!cluster) cluster = make_cluster(background.sources(), [this] { reloader.join_again(); });
    cluster->configure(*options, failures);
  }

  const std::size_t auto_max_connections = default_max_connections();
  telemetry::Sinks sinks{LineWriter("access-log", warner_of_dropped_lines())};
  net::Event config_changed;
  Reloader reloader;
  Listeners listeners;
  bool is_accepting = false;
  BackgroundTasks background;
  const Cluster::Make make_cluster;
  Process process;
  std::unique_ptr<Cluster> cluster;
  /// Only from the start: a gateway that serves must not be taken out of service for what a reload adds.
  bool awaits_cluster = true;
  telemetry::SpanExporter span_exporter{sinks.spans, background.resolver()};
  std::optional<server::WorkerPool> workers;
  std::optional<server::MemoryMonitor> memory;
  std::optional<server::AdminListener> admin_listener;
  std::optional<server::Drain> drain;
  std::optional<FinalBooking> final_booking;
  std::function<void(std::shared_ptr<const Snapshot>)> on_replaced;
  std::unique_ptr<Upgrade> upgrade;
  std::optional<Takeover> takeover;
  net::TaskHandle acme_wait;
  net::Lifetime lifetime;
};

Gateway::Gateway(std::filesystem::path file, const net::Resolver::Lookup& lookup, Cluster::Make make_cluster,
                 Process process)
    : parts_(std::make_unique<Parts>(std::move(file), lookup, std::move(make_cluster), std::move(process))) {}

Gateway::~Gateway() = default;

void Gateway::start(const MakeAdmin& make_admin, const OnStart& done) {
  Parts& parts = *parts_;
  if (parts.process.predecessor) {
    const auto load = [&parts, make_admin](std::vector<server::Binding> sockets) {
      parts.load(std::move(sockets), make_admin);
    };
    const auto serve = [this, &parts](const std::string& control_path, Descriptor control, bool must_reload) {
      parts.begin_accepting();
      if (control) parts.admin_listener->adopt_control_socket(control_path, std::move(control));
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
  try {
    parts_->upgrade = std::make_unique<Upgrade>(*this, *parts_->admin_listener, parts_->process.command,
                                                parts_->listeners.to_hand_over(), end);
    parts_->allow_orders();
  } catch (const std::runtime_error& error) {
    end({{error.what()}});
  }
}

void Gateway::open_control_socket() {
  if (parts_->admin_listener->control_socket()) return;
  try {
    parts_->admin_listener->open_control_socket(parts_->reloader.file());
  } catch (const std::runtime_error& error) {
    log::warn("there is no control socket, so `tidegate reload` needs the admin listener: {}", error.what());
  }
}

void Gateway::reload(OnReload done) {
  if (parts_->upgrade) parts_->upgrade->note_reload();
  parts_->reloader.reload(std::move(done));
}

void Gateway::observe_replaced(std::function<void(std::shared_ptr<const Snapshot>)> observer) {
  parts_->on_replaced = std::move(observer);
}

void Gateway::reopen_access_log() {
  try {
    parts_->sinks.access_log.redirect(open_access_log(snapshot().options.log));
  } catch (const std::runtime_error& error) {
    log::error("{}", error.what());
  }
}

void Gateway::drain(std::function<void()> done) {
  if (draining()) return;
  if (parts_->upgrade) parts_->upgrade->cancel("the gateway was told to stop");
  parts_->begin_drain(false, [this, done = std::move(done)] {
    parts_->acme_wait.start(run_after(await_orders(*this, snapshot().options.server.drain_timeout), done));
  });
}

const Snapshot& Gateway::snapshot() const {
  return parts_->reloader.in_force();
}

std::shared_ptr<const Snapshot> Gateway::share_snapshot() const {
  return parts_->reloader.share_in_force();
}

std::vector<std::string> Gateway::needs_restart() const {
  return parts_->needs_restart(snapshot());
}

const Gateway::History& Gateway::history() const {
  return parts_->reloader.history();
}

std::vector<upstream::EndpointManager*> Gateway::endpoint_managers() const {
  return parts_->background.endpoint_managers();
}

upstream::EndpointManager* Gateway::endpoint_manager(const std::string& name) const {
  return parts_->background.endpoint_manager(name);
}

acme::Manager* Gateway::acme() const {
  return parts_->background.acme();
}

server::MemoryReport Gateway::memory() const {
  return parts_->memory->report();
}

std::map<std::string, discovery::SourceReport> Gateway::catalogs() const {
  std::map<std::string, discovery::SourceReport> reports;
  for (const auto& [prefix, manager] : parts_->background.service_managers())
    reports[prefix] = manager->tracker().report();
  return reports;
}

std::optional<Cluster::Report> Gateway::cluster() const {
  return parts_->cluster ? std::optional(parts_->cluster->report()) : std::nullopt;
}

bool Gateway::is_ready() const {
  return !awaits_cluster() && parts_->background.is_ready();
}

bool Gateway::awaits_cluster() const {
  return parts_->awaits_cluster = parts_->awaits_cluster && parts_->cluster && !parts_->cluster->is_ready();
}

bool Gateway::is_replaced() const {
  return parts_->drain && parts_->drain->has_successor();
}

bool Gateway::draining() const {
  return parts_->drain.has_value();
}

std::size_t Gateway::connections() const {
  return parts_->workers->balancer().connections();
}

telemetry::Sinks& Gateway::sinks() const {
  return parts_->sinks;
}

const telemetry::SpanExporter& Gateway::span_exporter() const {
  return parts_->span_exporter;
}

const net::Event& Gateway::config_changed() const {
  return parts_->config_changed;
}

std::vector<std::uint16_t> Gateway::ports() const {
  std::vector<std::uint16_t> ports;
  for (const server::Binding& binding : parts_->listeners.in_use()) {
    if (!binding.is_admin) ports.push_back(binding.port);
  }
  return ports;
}

std::uint16_t Gateway::admin_port() const {
  const std::vector<server::Binding>& bindings = parts_->listeners.in_use();
  return !bindings.empty() && bindings.back().is_admin ? bindings.back().port : 0;
}

}  // namespace tidegate::gateway

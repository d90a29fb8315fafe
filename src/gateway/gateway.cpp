#include "tidegate/gateway/gateway.hpp"

#include <fcntl.h>

#include "gateway_parts.hpp"
#include "tidegate/cache/environment.hpp"
#include "tidegate/gateway/certificates.hpp"
#include "tidegate/net/socket.hpp"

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

}  // namespace

Gateway::Parts::Parts(std::filesystem::path file, const net::Resolver::Lookup& lookup, Cluster::Make maker,
                      Process own)
    : auto_max_connections(default_max_connections()),
      sinks{LineWriter("access-log", warner_of_dropped_lines())},
      reloader(std::move(file), std::bind_front(&Parts::change_to, this),
               [this] { return cluster ? cluster->prepare_join() : nullptr; }),
      background(lookup),
      make_cluster(std::move(maker)),
      process(std::move(own)) {}

void Gateway::Parts::change_to(const std::shared_ptr<const Snapshot>& next, ReloadResult result,
                               OnReload done) {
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

std::vector<std::string> Gateway::Parts::needs_restart(const Snapshot& snapshot) const {
  if (worker_count(snapshot) == workers->size()) return {};
  return {"server.workers"};
}

void Gateway::Parts::commit(const std::shared_ptr<const Snapshot>& next, bool moves_log,
                            std::function<void()> done) {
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

void Gateway::Parts::distribute(const std::shared_ptr<const Snapshot>& next, std::function<void()> done) {
  if (is_accepting) admin_listener->apply(listeners.in_use(), next->options.admin);
  workers->post_to_all(
      [next, bound = is_accepting ? listeners.in_use() : std::vector<server::Binding>()](
          server::ConnectionHandler& handler) { handler.apply(next, next->options.server, bound); },
      std::move(done));
  if (is_accepting) listeners.announce();
  allow_orders();
}

void Gateway::Parts::allow_orders() const {
  if (acme::Manager* manager = background.acme())
    manager->set_ordering(is_accepting && !drain && !(upgrade && upgrade->is_under_way()));
}

void Gateway::Parts::follow_cluster(const std::optional<ClusterOptions>& options,
                                    const server::BindFailures& failures) {
  if (drain) return;
  if (!options) return cluster.reset();
  if (!cluster) cluster = make_cluster(background.sources(), [this] { reloader.join_again(); });
  cluster->configure(*options, failures);
}

Gateway::Gateway(std::filesystem::path file, const net::Resolver::Lookup& lookup, Cluster::Make make_cluster,
                 Process process)
    : parts_(std::make_unique<Parts>(std::move(file), lookup, std::move(make_cluster), std::move(process))) {}

Gateway::~Gateway() = default;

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

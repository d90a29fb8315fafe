#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <boost/json/value.hpp>

#include "support/client.hpp"
#include "support/files.hpp"
#include "support/wait.hpp"
#include "support/yaml.hpp"
#include "tidegate/cli/daemon.hpp"

namespace tidegate::test {

/// Names that a test controls. It knows localhost from the start, and must outlive the gateway.
class FakeDns {
 public:
  /// With no addresses, the name stops resolving.
  void set(const std::string& name, std::vector<std::string> addresses);
  /// The name then has an answer, with no address in it.
  void remove_records(const std::string& name);
  int lookups(const std::string& name) const;
  cli::Daemon::Lookup lookup();

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<std::string>> addresses_{{"localhost", {"127.0.0.1"}}};
  std::set<std::string> without_records_;
  std::map<std::string, int> lookups_;
};

struct GatewayOptions {
  /// By default only localhost resolves. The system's resolver is never asked.
  cli::Daemon::Lookup lookup{};
  /// Where to write the config, if not in a directory of the gateway's own.
  std::filesystem::path file{};
};

/// The whole gateway, in this process. What the config leaves out is added to it: a listener and an admin
/// listener on free loopback ports, an access log file, `server.workers: 2` and `server.watch_config: false`.
class TestGateway {
 public:
  /// Throws std::runtime_error if the gateway does not start.
  explicit TestGateway(std::string_view config, GatewayOptions options = {});

  cli::Daemon& daemon() { return *daemon_; }
  std::uint16_t port(std::size_t listener = 0) const { return daemon_->ports().at(listener); }
  std::uint16_t admin_port() const { return daemon_->admin_port(); }
  const std::filesystem::path& file() const { return file_; }
  std::filesystem::path access_log_file() const { return dir_ / "access.log"; }

  /// Each of these makes a new connection to the first listener.
  Client client(const ClientOptions& options = {}) const { return Client(port(), options); }
  Socket connect() const { return Socket::connect(port()); }
  Call start(const Request& request = {}) const { return client().start(request); }
  Reply fetch(const Request& request) const { return client().fetch(request); }
  Reply get(std::string target = "/", Headers headers = {}) const;
  Reply post(std::string target, std::string body, Headers headers = {}) const;

  /// The text that is written for `config`, with the additions.
  std::string render(std::string_view config) const;
  /// Replaces the file, and does no more.
  void rewrite(std::string_view config) const;
  /// Replaces the file and reloads.
  gateway::ReloadResult reload(std::string_view config);

  /// Starts to drain. The gate opens when the drain is over.
  const Gate& drain();

  /// A request to the admin listener, with a loopback Host.
  Reply admin(std::string method, std::string target, std::string body = "", Headers headers = {}) const;
  boost::json::value status() const;

  /// The value of a series, named without the prefix: `requests_total{route="all",code="200"}`. A series that
  /// is absent reads as NaN, which equals nothing.
  double metric(std::string_view series) const;
  bool has_metric(std::string_view series) const;
  /// Waits for a series to have this value, and gives the last value seen. A request may be counted only
  /// after its client has the reply.
  double await_metric(std::string_view series, double value) const;

  /// Waits for the access log to have at least this many lines and gives them all. Throws std::runtime_error
  /// if they do not come, or are not JSON objects.
  std::vector<boost::json::object> access_log(std::size_t lines = 1) const;

 private:
  TempDir dir_;
  FakeDns dns_;
  Gate drained_;
  std::filesystem::path file_;
  std::unique_ptr<cli::Daemon> daemon_;
};

/// What a gateway says when it refuses to start with `config`, or an empty string if it starts.
std::string start_error(std::string_view config);

}  // namespace tidegate::test

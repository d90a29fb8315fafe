#pragma once

#include <map>
#include <set>

#include "tidegate/acme/options.hpp"
#include "tidegate/net/issued_certificates.hpp"
#include "tidegate/net/resolver.hpp"

namespace tidegate::redis {
class Client;
}

namespace tidegate::acme {

class Renewer;
struct Context;

/// How one name stands.
struct NameReport {
  std::string name;
  /// Nothing while it has no certificate.
  std::optional<Micros> expires_at;
  Micros next_order_at = 0;
  /// Why the last order failed, and why the storage does.
  std::string error;
  std::string storage_error;
  /// Of this process.
  std::uint64_t issued = 0;
  std::uint64_t failed = 0;
};

/// Keeps each of the config's names in a valid certificate. It lives on the gateway's worker.
class Manager {
 public:
  struct Settings {
    Options options;
    std::set<std::string> names;
    bool has_plain_listener = false;
    /// Null without a `redis` in the config.
    std::shared_ptr<redis::Client> redis;
  };

  /// A certificate that one process hands to the next, in case the storage lacks it.
  struct Saved {
    std::string name;
    std::string directory;
    std::string pem;
  };

  Manager(std::shared_ptr<net::IssuedCertificates> served, net::Resolver& resolver);
  ~Manager();

  /// Names keep their certificates, whatever else changes, until they have others.
  void configure(Settings settings);
  /// Orders wait for this, since only listeners that accept can answer a challenge.
  void set_ordering(bool may_order);
  /// Whether the storage has been asked for each name's certificate.
  bool has_loaded() const;
  /// Whether an order is under way, whose challenge or certificate would be lost with this process.
  bool is_ordering() const;

  std::vector<NameReport> report() const;
  std::vector<Saved> save() const;
  void restore(const Saved& saved);

 private:
  void restart(const Settings& settings);
  void publish_answers() const;

  const std::shared_ptr<net::IssuedCertificates> served_;
  net::Resolver& resolver_;
  /// Differs when the renewers must start again.
  std::string fingerprint_;
  bool may_order_ = false;
  std::unique_ptr<Context> context_;
  std::map<std::string, std::unique_ptr<Renewer>> renewers_;
};

}  // namespace tidegate::acme

#pragma once

#include "probe_queue.hpp"
#include "tidegate/http/fetch.hpp"
#include "tidegate/net/stream.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

/// The periodic active health check of one endpoint.
class Probe final : net::Job {
 public:
  Probe(Health& health, std::shared_ptr<Endpoint> endpoint);

  /// Other settings take effect from the next probe, which is no further off than their interval.
  void configure(std::shared_ptr<const Options> options, http::Destination destination);
  /// Goes on from another process's verdict.
  void assume(bool passing) {
    passing_ = passing;
    contrary_results_ = 0;
  }

 private:
  void run() override;
  void begin();
  void begin_request();
  std::string fault_in_reply() const;
  void end(const http::Failure& failure, const std::string& fault);
  void schedule();

  const HealthCheckOptions& check() const { return *options_->health_check; }

  Health& health_;
  std::shared_ptr<Endpoint> endpoint_;
  std::shared_ptr<const Options> options_;
  http::Destination destination_;
  net::Timer timer_{*this};
  std::unique_ptr<net::Stream> stream_;
  std::unique_ptr<http::Fetch> fetch_;
  ProbeQueue::Permit permit_{*this};
  Time began_{};
  /// The share of an interval until the next probe. After the first it sets this one apart from the others.
  double phase_ = 1;
  /// Absent until the first probe of a new endpoint, which decides alone.
  std::optional<bool> passing_;
  int contrary_results_ = 0;
};

}  // namespace tidegate::upstream

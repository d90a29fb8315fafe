#pragma once

#include <map>
#include <string>

#include "tidegate/discovery/source.hpp"
#include "tidegate/http_client/client.hpp"
#include "tidegate/net/blocking_pool.hpp"
#include "tidegate/net/event.hpp"
#include "tidegate/net/resolver.hpp"

namespace tidegate::discovery {

/// What all of a gateway's queries share.
struct QueryContext {
  /// The most that one reply of a registry may hold.
  static constexpr std::uint64_t max_reply_size = 128 * 1024 * 1024;
  static constexpr Duration reply_timeout = 10s;

  /// For registries' own names.
  net::Resolver& resolver;
  /// Parses replies and reads files, so that a large or a slow one holds up no worker.
  net::BlockingPool readers{"discovery", 4, 100'000};
  /// How many queries fail, by registry and cause.
  std::map<std::pair<std::string, std::string>, std::size_t> outages;
  /// The registries whose recovery is yet to be logged.
  std::set<std::string> logged_as_failing;
};

/// The status of a question that is asked again and again. Failures that many share are logged once.
class Query {
 public:
  /// For the log: `registry` is who is asked, and `subject` about what.
  Query(QueryContext& context, std::string registry, std::string subject)
      : context_(context), outage_{std::move(registry), ""}, subject_(std::move(subject)) {}
  ~Query() { leave_outage(); }

  void succeed();
  void fail(std::string error);
  /// How long to wait after a failure.
  Duration backoff() const;
  /// No less than a Refusal asks for.
  Duration backoff(const std::exception& error) const;
  const SourceStatus& status() const { return status_; }

  /// Fires when the status changes. Its owner fires it when the answer does.
  net::Event changed;

 private:
  void leave_outage();

  QueryContext& context_;
  std::pair<std::string, std::string> outage_;
  std::string subject_;
  SourceStatus status_;
  /// In a row.
  int failures_ = 0;
};

/// A source that reads its content from a query which it shares with others. `Owner` has a `query`.
template <class Content, class Owner>
class QuerySource final : public Source<Content> {
 public:
  using Read = std::function<std::optional<Content>(const Owner&)>;

  QuerySource(std::shared_ptr<Owner> owner, net::Job& observer, Read read)
      : owner_(std::move(owner)), read_(std::move(read)), changes_(owner_->query.changed, observer) {}

  SourceStatus status() const override { return owner_->query.status(); }
  std::optional<Content> read() const override { return read_(*owner_); }

 private:
  std::shared_ptr<Owner> owner_;
  Read read_;
  net::Event::Subscription changes_;
};

/// A GET for JSON, of a target below the URL's own path.
http_client::Request json_request(http::Url base, std::string_view target, const net::TlsClientOptions& tls);

/// Says what a reply other than 200 says, in a line.
struct Refusal : std::runtime_error {
  Refusal(int status, std::string_view message, std::optional<Duration> asked_wait = std::nullopt);

  Duration retry_after;
};

/// What a Refusal asks for, and no time for any other error.
Duration wait_asked_by(const std::exception& error);
/// For a status and the log.
std::string cause_of(const std::exception& error);

}  // namespace tidegate::discovery

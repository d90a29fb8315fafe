#pragma once

#include <stdexcept>
#include <variant>

#include <boost/json/value.hpp>

#include "tidegate/acme/key.hpp"
#include "tidegate/acme/options.hpp"

namespace tidegate::acme {

/// Why a conversation has ended without its result.
class Failure : public std::runtime_error {
 public:
  enum class Kind {
    /// The authority is down or in trouble. Another try costs nothing.
    outage,
    /// The same again would meet the same answer, or use up an allowance.
    refusal,
    failed_challenge,
    rate_limit,
    unknown_account,
  };

  Failure(Kind of_kind, const std::string& message, std::optional<Duration> wait = {})
      : std::runtime_error(message), kind(of_kind), retry_after(wait) {}

  Kind kind;
  std::optional<Duration> retry_after;
};

struct Account {
  Key key;
  /// Empty until the authority has named it.
  std::string url;
};

struct Call {
  std::string method;
  std::string url;
  std::string body;
};

struct Reply {
  /// 0 if there was none. The body then says why.
  int status = 0;
  std::string body;
  std::string nonce;
  std::string location;
  std::optional<Duration> retry_after;
};

struct Pause {
  Duration span;
};

/// To be answered from now until the conversation ends.
struct Challenge {
  bool operator==(const Challenge&) const = default;

  ChallengeType type;
  std::string token;
  std::string key_authorization;
};

struct Done {};

using Step = std::variant<Call, Pause, Challenge, Done>;

/// The requests of RFC 8555 for one purpose. It does no I/O: it says what to do next, and throws Failure.
/// This class fetches the directory and nonces, signs, and sends again what met a bad nonce.
class Conversation {
 public:
  static constexpr int max_bad_nonces = 30;

  explicit Conversation(std::string directory_url) : directory_url_(std::move(directory_url)) {}
  virtual ~Conversation() = default;

  Step start();
  /// After a Call.
  Step take(const Reply& reply);
  /// After a Pause or a Challenge.
  Step resume() { return send(); }

 protected:
  /// Once the directory is known.
  virtual Step begin() = 0;
  virtual Step on_success(const Reply& reply, const boost::json::value& body) = 0;
  /// Nothing if the failure is to be thrown.
  virtual std::optional<Step> recover(Failure& /*failure*/) { return std::nullopt; }

  const boost::json::value& directory() const { return directory_; }
  Step get(std::string_view url);
  /// The account must outlast the conversation. An empty payload makes it a POST-as-GET.
  Step post(const Account& account, std::string_view url, std::string payload);
  /// The same, but for `resume` to send.
  void post_later(const Account& account, std::string_view url, std::string payload);

  /// For a problem document, or the error of an order or a challenge.
  static std::string describe_problem(const boost::json::value& problem);

 private:
  enum class Awaiting { directory, nonce, answer };

  Step send();
  Step take_failure(const Reply& reply, const boost::json::value& problem);

  const std::string directory_url_;
  boost::json::value directory_;
  Awaiting awaiting_ = Awaiting::directory;
  std::string nonce_;
  /// Of the request that is under way. It is null for a GET.
  const Account* signer_ = nullptr;
  std::string url_;
  std::string payload_;
  int bad_nonces_ = 0;
};

}  // namespace tidegate::acme

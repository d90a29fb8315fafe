#pragma once

#include "tidegate/acme/conversation.hpp"

namespace tidegate::acme {

/// When the authority would have a certificate renewed (RFC 9773).
struct Advice {
  struct Window {
    bool operator==(const Window&) const = default;

    Micros start = 0;
    Micros end = 0;
  };

  /// Nothing if it gives none.
  std::optional<Window> window;
  /// When to ask again.
  Duration good_for = 6h;
};

class RenewalQuery final : public Conversation {
 public:
  RenewalQuery(std::string directory_url, std::string certificate_id)
      : Conversation(std::move(directory_url)), certificate_id_(std::move(certificate_id)) {}

  /// Once it is done.
  const Advice& advice() const { return advice_; }

 private:
  Step begin() override;
  Step on_success(const Reply& reply, const boost::json::value& body) override;

  const std::string certificate_id_;
  Advice advice_;
};

}  // namespace tidegate::acme

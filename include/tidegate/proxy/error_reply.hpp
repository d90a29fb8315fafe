#pragma once

#include <bitset>

#include "tidegate/http/value_template.hpp"
#include "tidegate/resilience/statuses.hpp"

namespace tidegate::proxy {

/// An entry of `errors`: a body in place of the gateway's problem details.
class ErrorReply {
 public:
  static auto format() { return config::List{config::Shared<ErrorReply>{}}; }

  void describe(config::Fields& fields);
  /// For all entries of one list.
  static void prepare(const std::vector<std::shared_ptr<ErrorReply>>& list, const TextSet& parameters,
                      config::Reader& reader);

  bool fits(const http::Exchange& exchange) const;
  /// Replaces the response's body and its type.
  void apply(std::string_view route, http::Exchange& exchange) const;

 private:
  enum class Syntax { plain, json, markup };

  void require_quoted_placeholders(config::Reader& reader) const;
  std::string escaped(std::string_view text) const;

  std::vector<std::string> when_;
  std::string content_type_;
  std::string body_text_;
  std::bitset<http::reasons.size()> reasons_;
  resilience::Statuses statuses_;
  Syntax syntax_ = Syntax::plain;
  http::ValueTemplate body_;
  config::Place place_;
};

using ErrorReplies = std::vector<std::shared_ptr<ErrorReply>>;

}  // namespace tidegate::proxy

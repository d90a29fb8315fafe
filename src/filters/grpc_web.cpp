#include "grpc_web_body.hpp"
#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

using http::Field;

namespace {

constexpr std::string_view grpc = "application/grpc";
constexpr std::string_view binary_type = "application/grpc-web";
constexpr std::string_view text_type = "application/grpc-web-text";

/// What follows the type, as "+proto" does, or nothing if it is another type.
std::optional<std::string_view> suffix_after(std::string_view type, std::string_view content_type) {
  if (!istarts_with(content_type, type)) return std::nullopt;
  const std::string_view suffix = content_type.substr(type.size());
  return suffix.empty() || suffix.starts_with('+') || suffix.starts_with(';') ? std::optional(suffix)
                                                                              : std::nullopt;
}

template <class Message>
void forget_length(Message& message) {
  message.length.reset();
  message.headers.remove_any(http::set_of(Field::content_length));
}

/// Only a gRPC-Web request has one.
struct Translation {
  bool replies_in_text = false;
};

}  // namespace

/// Turns gRPC-Web into gRPC, and back.
class GrpcWeb final : public Filter {
 public:
  void describe(config::Fields& /*fields*/) override {}

  Verdict on_request(http::Exchange& exchange) const override {
    http::Request& request = exchange.request;
    const std::string_view type = request.headers.get(Field::content_type);
    const auto text_suffix = suffix_after(text_type, type);
    const auto suffix = text_suffix ? text_suffix : suffix_after(binary_type, type);
    if (!suffix || request.method != "POST") return Verdict::pass;

    state<Translation>(exchange).replies_in_text =
        text_suffix || istarts_with(request.headers.find("Accept").value_or(""), text_type);
    request.headers.set_borrowed("Content-Type", request.headers.text.join({grpc, *suffix}));
    request.accepts_trailers = true;
    if (text_suffix && request.body) {
      request.body = decode_grpc_web_text(std::move(request.body), exchange);
      forget_length(request);
    }
    return Verdict::pass;
  }

  void on_response(http::Exchange& exchange) const override {
    const auto* translation = exchange.find_state<Translation>(this);
    http::Response& response = exchange.response;
    http::Headers& headers = response.headers;
    const auto suffix = suffix_after(grpc, headers.get(Field::content_type));
    if (translation == nullptr || !suffix) return;

    const std::string_view type = translation->replies_in_text ? text_type : binary_type;
    headers.set_borrowed("Content-Type", headers.text.join({type, suffix->empty() ? "+proto" : *suffix}));
    headers.remove_any(http::set_of(Field::trailer));
    // A call that fails at once has its status in the head, where a page must be allowed to read it.
    if (exchange.request.headers.has(Field::origin))
      headers.add_borrowed("Access-Control-Expose-Headers",
                           "grpc-status, grpc-message, grpc-status-details-bin");
    if (!response.body) return;
    response.body = encode_grpc_web(std::move(response.body), translation->replies_in_text);
    forget_length(response);
  }

  // So that every other filter sees gRPC, and refuses with a status that the client can read.
  bool is_outermost() const override { return true; }
};

template std::shared_ptr<Filter> make<GrpcWeb>();

}  // namespace tidegate::filters

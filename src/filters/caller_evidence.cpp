#include "tidegate/filters/caller_evidence.hpp"

#include <algorithm>
#include <vector>

#include "tidegate/auth/digest.hpp"

namespace tidegate::filters {

namespace {

struct Evidence final : http::Exchange::Attachment {
  void reset() override {
    credentials.clear();
    query_parameter = {};
    arrival.clear();
  }

  std::vector<std::string_view> credentials;
  std::string_view query_parameter;
  /// Empty unless they were noted, since every request has some by then.
  std::vector<http::Header> arrival;
};

/// The request's id and the client's address reach every upstream anyway, and would keep all requests apart.
void append_value(std::string& text, std::string_view value, http::Exchange& exchange) {
  // A short id, which a client may choose, could be part of any value.
  constexpr std::size_t least_id_size = 16;
  const std::string_view id = exchange.request_id();
  const std::size_t at = id.size() >= least_id_size ? value.find(id) : std::string_view::npos;
  cache::append_part(text, value == exchange.info.client_text ? "\n" : value.substr(0, at));
  cache::append_part(text, at == std::string_view::npos ? "\n" : value.substr(at + id.size()));
}

/// Returns whether Authorization is among them.
bool append_added_headers(std::string& text, const Evidence& evidence, http::Exchange& exchange) {
  bool has_authorization = false;
  auto next = evidence.arrival.begin();
  for (const http::Header& header : exchange.request.headers) {
    // By address, since a client may have sent the very value that a filter then set.
    const auto found = std::find_if(next, evidence.arrival.end(), [&](const http::Header& old) {
      return old.name.data() == header.name.data() && old.value.data() == header.value.data();
    });
    if (found != evidence.arrival.end()) {
      next = found + 1;
      continue;
    }
    has_authorization |= header.field == http::Field::authorization;
    cache::append_part(text, header.name);
    append_value(text, header.value, exchange);
  }
  return has_authorization;
}

}  // namespace

void note_credential(http::Exchange& exchange, std::string_view credential,
                     std::string_view query_parameter) {
  auto& evidence = exchange.attach<Evidence>();
  evidence.credentials.push_back(credential);
  if (!query_parameter.empty()) evidence.query_parameter = query_parameter;
}

void note_arrival_headers(http::Exchange& exchange) {
  exchange.attach<Evidence>().arrival.assign(exchange.request.headers.begin(),
                                             exchange.request.headers.end());
}

cache::Caller caller_for_cache(http::Exchange& exchange, std::span<const http::Attribute> later_sources) {
  using Proof = cache::Caller::Proof;
  const Evidence& evidence = exchange.attach<Evidence>();
  const http::Headers& headers = exchange.request.headers;
  const std::string_view consumer = exchange.info.caller.consumer;
  // A script names a consumer by whatever it likes.
  if (evidence.credentials.empty() ? !consumer.empty()
                                   : std::ranges::any_of(evidence.credentials, &std::string_view::empty))
    return {{}, Proof::unknown, evidence.query_parameter};

  std::string text;
  for (const http::Attribute& source : later_sources) {
    const std::optional<std::string_view> value = source.read(exchange);
    text += value ? '=' : '-';
    append_value(text, value.value_or(""), exchange);
  }
  const bool is_authorization_added =
      !evidence.arrival.empty() && append_added_headers(text, evidence, exchange);
  const bool is_vouched_for = !evidence.credentials.empty() ||
                              (is_authorization_added && !headers.repeats(http::Field::authorization));
  if (is_vouched_for) {
    text += "\xff\xff\xff\xff";
    cache::append_part(text, consumer);
    cache::append_part(text, headers.joined("Authorization").value_or(""));
    for (const std::string_view credential : evidence.credentials) cache::append_part(text, credential);
  }
  const Proof proof =
      is_vouched_for || !headers.has(http::Field::authorization) ? Proof::known : Proof::unverified;
  if (text.empty()) return {{}, proof};
  const auth::Digest digest = auth::Digest::of({text});
  return {exchange.keep({reinterpret_cast<const char*>(digest.words.data()), sizeof digest.words}), proof,
          evidence.query_parameter};
}

}  // namespace tidegate::filters

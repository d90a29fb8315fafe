#include "tidegate/compression/compress.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fnmatch.h>

#include "tidegate/base/text.hpp"
#include "tidegate/cache/encoded.hpp"
#include "tidegate/filters/context.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::filters {

using compression::Encoding;

namespace {

std::string checked_type(std::string_view type) {
  std::string_view rest = type;
  if (type != "*" && (!http::is_token(take_until(rest, '/')) || !http::is_token(rest)))
    throw config::Invalid(fmt::format("\"{}\" is no media type, as application/json or text/* is", type));
  return lowercase(type);
}

void add_vary(http::Headers& headers) {
  if (!http::lists_token(headers, "Vary", "Accept-Encoding") && !http::lists_token(headers, "Vary", "*"))
    headers.add_borrowed(http::Field::other, "Vary", "Accept-Encoding");
}

/// Empty unless the response has a strong one.
std::string_view weakened_tag(const http::Headers& headers) {
  const std::string_view tag = headers.find("ETag").value_or("W/");
  return tag.starts_with("W/") ? "" : headers.text.join({"W/", tag});
}

void mark_encoded(http::Headers& headers, Encoding encoding) {
  for (const std::string_view name :
       {"Content-Length", "Accept-Ranges", "Content-MD5", "Digest", "Content-Digest", "Repr-Digest"})
    headers.remove(name);
  headers.set_borrowed("Content-Encoding", compression::name_of(encoding));
  if (const std::string_view tag = weakened_tag(headers); !tag.empty()) headers.set_borrowed("ETag", tag);
}

/// A later filter may remove the header, so that the upstream does not compress.
struct Chosen final : http::Exchange::Attachment {
  void reset() override { encoding.reset(); }

  std::optional<Encoding> encoding;
};

}  // namespace

class Compress final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    fields.add("encodings", encodings_, non_empty_list(Choice{compression::encoding_names}),
               "What it may use. Of those that a client likes equally, the first.");
    fields.add("min_size", min_size_, Size{}, "A body that is known to be smaller is left alone.");
    fields.add("types", types_, non_empty_list(Checked(checked_type)),
               "The media types that it compresses. A * stands for any text.");
  }

  void prepare(Context& context) override {
    stats_ = context.compression_stats = context.state.keep<compression::Stats>("compression");
  }

  Verdict on_request(http::Exchange& exchange) const override {
    const http::Headers& headers = exchange.request.headers;
    if (!http::lists_token(headers, "Cache-Control", "no-transform"))
      exchange.attach<Chosen>().encoding =
          compression::choose_encoding(headers.joined("Accept-Encoding").value_or(""), encodings_);
    return Verdict::pass;
  }

  void on_response(http::Exchange& exchange) const override {
    http::Response& response = exchange.response;
    const std::optional<Encoding> encoding = exchange.attach<Chosen>().encoding;
    if (response.status == 304) return mark_not_modified(exchange);
    if (!applies_to(response)) return;
    const bool is_partial = response.status == 206;
    if (!is_partial && response.length.value_or(min_size_) < min_size_) return;
    add_vary(response.headers);
    if (!encoding || is_partial) return;
    if (exchange.request.method == "HEAD") {
      response.length.reset();
    } else if (!response.body || !encode_body(exchange, *encoding)) {
      return;
    }
    mark_encoded(response.headers, *encoding);
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    on_request(exchange);
    const std::optional<Encoding> encoding = exchange.attach<Chosen>().encoding;
    simulation.detail = encoding ? fmt::format("would use {}", compression::name_of(*encoding))
                                 : "the request accepts none of its encodings";
    return Verdict::pass;
  }

  bool is_single() const override { return true; }

 private:
  bool applies_to(const http::Response& response) const {
    const http::Headers& headers = response.headers;
    if (http::is_bodiless(response.status) || response.status == 416 ||
        !iequals(headers.joined("Content-Encoding").value_or("identity"), "identity") ||
        http::lists_token(headers, "Cache-Control", "no-transform"))
      return false;
    const std::string type = lowercase(http::media_type(headers));
    // gRPC compresses each message itself, and its clients take no other encoding.
    return !type.starts_with("application/grpc") &&
           std::ranges::any_of(types_, [&](const std::string& pattern) {
             return ::fnmatch(pattern.c_str(), type.c_str(), 0) == 0;
           });
  }

  /// A 304 does not say what the body was, so it goes by the tag that the client holds.
  static void mark_not_modified(http::Exchange& exchange) {
    http::Headers& headers = exchange.response.headers;
    add_vary(headers);
    const std::string_view tag = weakened_tag(headers);
    if (!tag.empty() && contains(exchange.request.headers.joined("If-None-Match").value_or(""), tag))
      headers.set_borrowed("ETag", tag);
  }

  /// Returns false if it leaves the body as it is.
  bool encode_body(http::Exchange& exchange, Encoding encoding) const {
    http::Response& response = exchange.response;
    const auto compress = [&](http::BodyPtr body) {
      return compression::compress(std::move(body), response.length, encoding, stats_);
    };
    if (cache::use_encoded(response, encoding, std::cref(compress))) return true;
    exchange.info.bytes_held_by_filters += compression::compressor_size;
    const http::Piece first = response.body->peek(exchange);
    const bool is_at_hand = first.is_last() && first.bytes.size() <= compression::slice_size;
    if (first.failed() || (is_at_hand ? first.bytes.size() < min_size_ : !compression::can_stream()))
      return false;
    response.body = compress(std::move(response.body));
    response.length.reset();
    if (!is_at_hand) return true;
    const http::Piece whole = response.body->peek(exchange);
    if (whole.is_last() && response.body->trailers() == nullptr) response.length = whole.bytes.size();
    return true;
  }

  std::vector<Encoding> encodings_{Encoding::zstd, Encoding::br, Encoding::gzip};
  std::uint64_t min_size_ = 1024;
  std::vector<std::string> types_{
      "text/*",          "application/json",  "application/*+json",     "application/x-ndjson",
      "application/xml", "application/*+xml", "application/javascript", "application/x-javascript",
      "image/svg+xml"};
  std::shared_ptr<compression::Stats> stats_;
};

template std::shared_ptr<Filter> make<Compress>();

}  // namespace tidegate::filters

#include "consumer_filter.hpp"
#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

namespace {

std::string checked_scheme(std::string_view scheme) {
  if (!http::is_token(scheme)) throw config::Invalid("takes one word, such as Bearer");
  return std::string(scheme);
}

}  // namespace

class ApiKey final : public ConsumerFilter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    fields.add("header", header_, Checked(http::checked_settable_header),
               "The header that holds the key. With a scheme, it is Authorization by default.");
    fields.add("scheme", scheme_, Checked(checked_scheme),
               "A word that stands before the key, such as Bearer.");
    fields.add("query", query_, Text{}, "A query parameter that may hold the key instead.");
    describe_allow(fields);
    fields.add("forward", forward_, Boolean{}, "Whether the upstream gets the key.");
    describe_optional(fields);
    if (fields.checking() && !scheme_.empty() && !fields.has("header")) header_ = "Authorization";
  }

  void prepare(Context& context) override {
    ConsumerFilter::prepare(context);
    lower_header_ = lowercase(header_);
    challenge_ = (scheme_.empty() ? "ApiKey" : scheme_) + R"( realm="tidegate")";
    places_.add(CredentialPlace::From::header, header_, scheme_);
    places_.add(CredentialPlace::From::query, query_);
    places_.hide_in_log(context);
    if (!consumers_->has_api_keys())
      context.reader.warn(context.place, "no consumer has an API key, so every request is refused");
  }

  Check verify(http::Exchange& exchange) const override {
    const Credential credential = places_.find(exchange);
    if (credential.place == nullptr) return {Check::Result::absent, "no API key", challenge_};
    const auth::Consumers::ApiKey* key = consumers_->by_api_key(credential.value);
    if (key == nullptr) {
      const bool has_scheme = istarts_with(credential.value, "Bearer ");
      return {Check::Result::wrong,
              has_scheme ? "an unknown API key, which starts with Bearer; is scheme missing?"
                         : "an unknown API key",
              challenge_};
    }
    if (key->expires != INT64_MAX && wall_clock() >= key->expires)
      return {Check::Result::wrong,
              exchange.request.headers.text.join({"an expired API key of ", key->consumer.name,
                                                  key->id.empty() ? "" : ", with the id ", key->id}),
              challenge_};
    return {Check::Result::verified, {}, {}, credential, key->consumer.caller(key->id)};
  }

  Verdict admit(http::Exchange& exchange, const Check& check) const override {
    if (forward_) {
      places_.forward(exchange, check.credential);
    } else if (!check.credential.was_removed) {
      exchange.stripped_credentials.emplace_back(lower_header_, check.credential.value);
      places_.remove(exchange);
    }
    return ConsumerFilter::admit(exchange, check);
  }

 private:
  std::string header_ = "X-API-Key";
  std::string scheme_;
  std::string query_;
  bool forward_ = false;
  std::string lower_header_;
  std::string challenge_;
};

template std::shared_ptr<Filter> make<ApiKey>();

}  // namespace tidegate::filters

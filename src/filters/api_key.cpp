#include "auth.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::filters {

class ApiKey final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    fields.add("header", header_, Checked(http::checked_settable_header), "The header that holds the key.");
    fields.add("query", query_, Text{}, "A query parameter that may hold the key instead.");
    allow_.describe(fields);
    fields.add("forward", forward_, Boolean{}, "Whether the upstream gets the key.");
  }

  void prepare(Context& context) override {
    consumers_ = context.consumers;
    lower_header_ = lowercase(header_);
    context.secret_headers.insert(lower_header_);
    if (!consumers_->has_api_keys())
      context.reader.warn(context.place, "no consumer has an API key, so every request is refused");
    if (!query_.empty()) context.secret_parameters.push_back(query_);
  }

  Identity provided_identity() const override { return Identity::consumer; }
  bool is_as_strict_as(const Filter& other) const override {
    return allow_.is_within(dynamic_cast<const ApiKey&>(other).allow_);
  }

  Verdict on_request(http::Exchange& exchange) const override {
    constexpr std::string_view scheme = "ApiKey realm=\"tidegate\"";
    const Key key = find_key(exchange);
    if (key.value.empty()) return challenge(exchange, scheme, "no API key");
    const std::string* consumer = consumers_->by_api_key(key.value);
    if (consumer == nullptr) return challenge(exchange, scheme, "an unknown API key");

    if (!forward_ && !key.was_removed) remove(exchange, key);
    if (forward_ && key.was_removed) put_back(exchange.request, key);
    return allow_.admit(exchange, *consumer);
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    if (simulation.logged) return allow_.as_logged(exchange, simulation);
    const Verdict verdict = on_request(exchange);
    if (verdict == Verdict::pass) simulation.detail = "consumer " + std::string(exchange.info.consumer);
    return verdict;
  }

 private:
  using From = RemovedCredentials::From;

  struct Key {
    std::string_view value;
    From from;
    bool was_removed = false;
  };

  Key find_key(const http::Exchange& exchange) const {
    const http::Request& request = exchange.request;
    Key key{request.headers.find(header_).value_or(""), From::header};
    if (key.value.empty() && !query_.empty())
      key = {http::query_value(request.query(), query_, request.headers.text).value_or(""), From::query};
    if (key.value.empty())
      key = {RemovedCredentials::find(exchange, From::header, lower_header_), From::header, true};
    if (key.value.empty()) key = {RemovedCredentials::find(exchange, From::query, query_), From::query, true};
    return key;
  }

  void remove(http::Exchange& exchange, const Key& key) const {
    http::Request& request = exchange.request;
    exchange.stripped_credentials.emplace_back(lower_header_, key.value);
    exchange.attach<RemovedCredentials>().entries.push_back(
        {key.from, key.from == From::header ? lower_header_ : query_, key.value});
    request.headers.remove(header_);
    if (!query_.empty())
      request.target = http::replace_query_value(request.target, query_, std::nullopt, request.headers.text);
  }

  void put_back(http::Request& request, const Key& key) const {
    if (key.from == From::header) return request.headers.set(header_, key.value);
    request.target =
        request.headers.text.join({request.target, contains(request.target, "?") ? "&" : "?",
                                   http::percent_encode(query_), "=", http::percent_encode(key.value)});
  }

  std::string header_ = "X-API-Key";
  std::string lower_header_;
  std::string query_;
  AllowList allow_;
  bool forward_ = false;
  std::shared_ptr<const auth::Consumers> consumers_;
};

template std::shared_ptr<Filter> make<ApiKey>();

}  // namespace tidegate::filters

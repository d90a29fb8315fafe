#include "consumer_filter.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/net/peer_certificate.hpp"

namespace tidegate::filters {

namespace {

constexpr std::string_view unlisted = "cert:";
// No scheme is registered for this, and a 401 must name one.
constexpr std::string_view challenge = R"(ClientCertificate realm="tidegate")";

/// A consumer, or a certificate that is no consumer's.
struct AllowedFormat : config::Reference {
  using Reference::Reference;

  void read(const config::Node& node, config::Reader& reader, std::string& value) const {
    const std::string text = reader.text(node);
    if (!text.starts_with(unlisted)) return Reference::read(node, reader, value);
    value = std::string(unlisted) +
            net::PeerCertificate::normal_name(trim(std::string_view(text).substr(unlisted.size())));
  }
};

}  // namespace

class ClientCert final : public ConsumerFilter {
 public:
  void describe(config::Fields& fields) override {
    describe_allow<AllowedFormat>(fields);
    describe_optional(fields);
  }

  void prepare(Context& context) override {
    ConsumerFilter::prepare(context);
    if (!context.has_client_ca)
      context.reader.warn(context.place, "no listener has a client_ca, so no request has a certificate");
  }

  CallerOrigins origins() const override { return {.consumers = true, .prefixed_names = true}; }

  Check verify(http::Exchange& exchange) const override {
    const net::PeerCertificate* certificate = exchange.info.certificate;
    if (certificate == nullptr) return {Check::Result::absent, "no client certificate", challenge};
    if (certificate->names.empty())
      return {Check::Result::wrong, "the client certificate has no name", challenge};
    for (const std::string& name : certificate->names) {
      if (const auth::Consumer* consumer = consumers_->by_certificate(name))
        return {.result = Check::Result::verified, .caller = consumer->caller(exchange.keep(name))};
    }
    const std::string_view consumer =
        exchange.request.headers.text.join({unlisted, certificate->names.front()});
    return {.result = Check::Result::verified, .caller = {consumer, {}, consumer.substr(unlisted.size())}};
  }

 private:
  std::string_view proof_in(const http::Exchange& exchange, const Check& check) const override {
    return exchange.request.headers.text.join(
        {exchange.info.certificate->serial, "\n", check.caller.credential});
  }
};

template std::shared_ptr<Filter> make<ClientCert>();

}  // namespace tidegate::filters

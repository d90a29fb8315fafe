#include "tidegate/acme/registration.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "jws.hpp"
#include "tidegate/base/json_reader.hpp"

namespace tidegate::acme {

namespace json = boost::json;

Registration::Registration(const Options& options, Key key)
    : Conversation(options.directory.text()), account_{std::move(key)}, external_account_(options.eab) {
  if (!options.email.empty()) contacts_.push_back("mailto:" + options.email);
}

Step Registration::begin() {
  const std::string_view url = text_at(directory(), {"newAccount"});
  return post(account_, url, json_object([&](JsonWriter& json) {
                json.member("termsOfServiceAgreed", true);
                if (!contacts_.empty()) json.key("contact").values(contacts_);
                if (external_account_)
                  json.key("externalAccountBinding")
                      .raw(external_account_binding(*external_account_, account_.key, url));
              }));
}

Step Registration::on_success(const Reply& reply, const json::value& body) {
  if (!account_.url.empty()) return Done{};
  if (reply.location.empty()) throw Failure(Failure::Kind::refusal, "the authority did not name the account");
  account_.url = reply.location;
  // For an account that exists, the request's contact is ignored.
  const bool is_current = std::ranges::equal(items_at(body, {"contact"}), contacts_, {},
                                             [](const json::value& contact) { return text_at(contact, {}); });
  if (reply.status == 201 || is_current) return Done{};
  return post(account_, account_.url,
              json_object([&](JsonWriter& json) { json.key("contact").values(contacts_); }));
}

std::optional<Step> Registration::recover(Failure& failure) {
  if (failure.kind == Failure::Kind::refusal && !external_account_ &&
      value_at(directory(), {"meta", "externalAccountRequired"}) == true)
    failure = Failure(failure.kind, fmt::format("{}; it needs acme.eab", failure.what()));
  return std::nullopt;
}

}  // namespace tidegate::acme

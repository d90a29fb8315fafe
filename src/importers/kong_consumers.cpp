#include "kong_consumers.hpp"

#include <algorithm>

#include "tidegate/auth/digest.hpp"
#include "tidegate/auth/password_checker.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// Kong keeps a password as the hexadecimal digits of SHA-1, or of SHA-256 in FIPS mode.
bool looks_hashed(std::string_view password) {
  return (password.size() == 40 || password.size() == 64) &&
         std::ranges::all_of(password, [](char c) { return hex_value(c) >= 0; });
}

/// Whether the text only says where a secret is kept.
bool is_reference(std::string_view text) {
  return has_variables(text) || text.starts_with("{vault://");
}

std::string hashed_key(const std::string& key) {
  const auth::Digest digest = auth::Digest::of({key});
  return "sha256:" + to_hex({reinterpret_cast<const char*>(digest.words.data()), sizeof digest.words});
}

}  // namespace

KongConsumers::KongConsumers(const KongEntities& entities, Model& model)
    : entities_(entities), model_(model) {
  has_base64_secrets_ = std::ranges::any_of(entities.plugins(), [](const KongPlugin& plugin) {
    return plugin.name == "jwt" && plugin.config["secret_is_base64"].flag();
  });
  UniqueNames names;
  for (const Value* consumer : entities.all("consumers")) {
    Definition made{names_[consumer] = names.claim(kong_name_of(*consumer)), consumer->at};
    made.settings.set("plan", plan_of(*consumer, made));
    made.settings.set("groups", groups_of(*consumer));
    made.settings.set("api_keys", api_keys_of(*consumer, made));
    add_login(*consumer, made);
    made.settings.set("token_keys", token_keys_of(*consumer, made));
    const Yaml headers = Yaml::map({{"X-Consumer-ID", (*consumer)["id"].text()},
                                    {"X-Consumer-Custom-ID", (*consumer)["custom_id"].text()}});
    has_headers_ |= static_cast<bool>(headers);
    made.settings.set("headers", headers);
    consumer->skip({"type", "username_lower"});
    report_unread_of_kong(*consumer, "the consumer " + made.name, made.notes);
    model.consumers.push_back(std::move(made));
  }
}

std::vector<std::string> KongConsumers::groups_of(const Value& consumer) const {
  std::vector<std::string> groups;
  for (const Value* acl : entities_.owned(consumer, "acls")) groups.push_back((*acl)["group"].text());
  return groups;
}

Yaml KongConsumers::plan_of(const Value& consumer, Definition& made) const {
  const Value* plan = nullptr;
  for (const Value* group : entities_.owned(consumer, "consumer_groups")) {
    if (group == plan || entities_.owned(*group, "plugins").empty()) continue;
    if (plan != nullptr)
      made.notes.leave_out(consumer.at, fmt::format("the group {} of {}, since a consumer has one plan",
                                                    kong_name_of(*group), made.name));
    if (plan == nullptr) plan = group;
  }
  return plan != nullptr ? kong_name_of(*plan) : "";
}

Yaml KongConsumers::api_keys_of(const Value& consumer, Definition& made) {
  Yaml keys;
  for (const Value* credential : entities_.owned(consumer, "keyauth_credentials")) {
    const std::string key = kong_text_with_variables((*credential)["key"]);
    if (key.empty() || (*credential)["ttl"].integer(0) > 0) {
      made.notes.leave_out(
          credential->at,
          key.empty() ? "a key that Kong makes up"
                      : "a key with a ttl, since the file does not say when it ends; add it with expires");
    } else {
      keys.add(is_reference(key) ? model_.hide(key, made.name + "_api_key", (*credential)["key"].at)
                                 : hashed_key(key));
    }
  }
  return keys;
}

void KongConsumers::add_login(const Value& consumer, Definition& made) {
  for (const Value* credential : entities_.owned(consumer, "basicauth_credentials")) {
    const Value& secret = (*credential)["password"];
    const std::string password = kong_text_with_variables(secret);
    const std::string user = kong_text_with_variables((*credential)["username"]);
    if (made.settings.get("password") || password.empty()) {
      made.notes.leave_out(credential->at, password.empty() ? "a login with no password"
                                                            : "a second login, since a consumer has one");
      continue;
    }
    const bool is_hashed = !entities_.has_plain_passwords() || looks_hashed(password);
    std::string hash =
        is_hashed || is_reference(password) ? "" : auth::hash_password(password, made.name + ":" + user);
    if (hash.empty()) {
      const std::optional<Variable> own = Variable::of(password);
      const std::string variable =
          own ? own->environment_name() + "_HASH" : model_.new_variable(made.name + "_password_hash");
      made.notes.push_back(
          {is_hashed ? Level::left_out : Level::note, secret.at,
           fmt::format("{}set the variable {} to what htpasswd -nB makes of the password, after the colon",
                       is_hashed ? "a password that Kong has hashed; " : "", variable)});
      hash = Variable{variable}.marked();
    }
    made.settings.set("username", only_if(user != made.name, user));
    made.settings.set("password", hash);
  }
}

Yaml KongConsumers::token_keys_of(const Value& consumer, Definition& made) {
  Yaml keys;
  for (const Value* credential : entities_.owned(consumer, "jwt_secrets")) {
    const std::string algorithm = (*credential)["algorithm"].text("HS256");
    const bool is_shared = algorithm.starts_with("HS");
    const Value& material = (*credential)[is_shared ? "secret" : "rsa_public_key"];
    const std::string text = kong_text_with_variables(material);
    const std::string id = kong_text_with_variables((*credential)["key"]);
    // Any other text would be taken for the name of a file.
    if (id.empty() || text.empty() || (!is_shared && !has_variables(text) && !contains(text, "-----BEGIN"))) {
      made.notes.leave_out(credential->at, "a JWT credential whose key or secret is not in the file");
      continue;
    }
    keys.add(
        Yaml::map({{"id", id},
                   {"algorithm", algorithm},
                   {"secret", is_shared ? model_.hide(text, made.name + "_jwt_secret", material.at) : ""},
                   {"base64", only_if(is_shared && has_base64_secrets_, true)},
                   {"public_key", only_if(!is_shared, text)}}));
  }
  return keys;
}

}  // namespace tidegate::importers

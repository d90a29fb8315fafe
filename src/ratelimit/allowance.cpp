#include "tidegate/ratelimit/allowance.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::ratelimit {

using From = http::Attribute::Kind;

namespace {

struct AmountFormat {
  static constexpr std::string_view word = "unlimited";
  static constexpr config::Integer count{1, max_limit};

  static void read(const config::Node& node, config::Reader& reader, std::int64_t& value) {
    if (node.kind == config::Node::Kind::map)
      throw config::Invalid("takes a number or unlimited; for another `per`, add another limit");
    const std::string text = reader.text(node);
    try {
      value = iequals(trim(text), word) ? unlimited : count.parse(text);
    } catch (const config::Invalid& invalid) {
      throw config::Invalid(fmt::format("{}; it also takes the word {}", invalid.what(), word));
    }
  }
  static void schema(JsonWriter& json) { config::Or{word, count}.schema(json); }
  static void dump(config::Dump& json, std::int64_t value) {
    value == unlimited ? json.value(word) : json.value(value);
  }
};

/// Key values that a client sends may be credentials, so the admin pages number them instead.
struct OverridesFormat : config::Map<config::Text, AmountFormat> {
  void dump(config::Dump& json, const config::Named<std::int64_t>& overrides) const {
    if (!secret || !json.hides_secrets()) return Map::dump(json, overrides);
    json.object([&] {
      for (std::size_t i = 0; i < overrides.size(); ++i) {
        json.key(fmt::format("<hidden {}>", i + 1));
        AmountFormat::dump(json, overrides[i].second);
      }
    });
  }

  bool secret;
};

}  // namespace

void AllowanceOptions::describe_keys(config::Fields& fields) {
  using namespace config;
  fields.add("key", key.parts, http::Key::format(),
             "What clients are told apart by, or `all` for one allowance.");
  fields.add("name", name, Checked(checked_name),
             "Limits of one name share the allowance. By default, the route's name.");
  fields.add("overrides", overrides, OverridesFormat{{Text{}, {}}, may_hold_credentials()},
             "Key values that have a limit of their own.");
  fields.add("plans", plans, Map{Text{}, AmountFormat{}}, "Plans whose callers have a limit of their own.");
}

bool AllowanceOptions::may_hold_credentials() const {
  return key.uses(From::header) || key.uses(From::cookie) || key.uses(From::query);
}

void AllowanceOptions::check_keys(config::Fields& fields) const {
  if (key.text() == "all" && !overrides.empty()) fields.error("overrides", "needs a key other than all");
  for (const auto& [value, own_limit] : overrides) {
    try {
      key.hash_of_value(value, http::Key::Ipv6::network);
    } catch (const config::Invalid& invalid) {
      fields.error("overrides", invalid.what());
    }
  }
  if (key.uses(From::credential) && !key.uses(From::consumer))
    fields.warn("key",
                "keys of several consumers may have one id, and would share the allowance; write [consumer, "
                "credential]");
  if (!plans.empty() && !fields.has("key"))
    fields.warn("plans", "counts by the client's address, as no key is given; add key: consumer");
}

std::string_view AllowanceOptions::disagreement(const AllowanceOptions& other) const {
  if (limit != other.limit) return "limit";
  if (key.parts != other.key.parts) return "key";
  if (!std::ranges::is_permutation(overrides, other.overrides)) return "overrides";
  return std::ranges::is_permutation(plans, other.plans) ? "" : "plans";
}

Allowances::Allowances(const AllowanceOptions& options)
    : default_(options.limit), plans_(options.plans.begin(), options.plans.end()) {
  for (const auto& [value, own_limit] : options.overrides) {
    const Hash128 key = options.key.hash_of_value(value, http::Key::Ipv6::network);
    overrides_[key.high] = {key, own_limit};
  }
}

std::int64_t Allowances::limit_for(Hash128 key, std::string_view plan) const {
  const auto own = overrides_.empty() ? overrides_.end() : overrides_.find(key.high);
  if (own != overrides_.end() && own->second.first == key) return own->second.second;
  const auto planned = plans_.empty() ? plans_.end() : plans_.find(plan);
  return planned != plans_.end() ? planned->second : default_;
}

std::string limit_text(std::int64_t limit) {
  return limit == unlimited ? std::string(AmountFormat::word) : std::to_string(limit);
}

}  // namespace tidegate::ratelimit

#include "tidegate/http/key.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"

namespace tidegate::http {

namespace {

using Kind = Attribute::Kind;

constexpr auto kind_names =
    std::to_array<std::string_view>({"ip", "path", "host", "consumer", "plan", "groups", "credential", "all",
                                     "header", "cookie", "query", "param", "claim"});

net::Ip keyed(const net::Ip& ip, Key::Ipv6 ipv6) {
  return ipv6 == Key::Ipv6::network && !ip.is_v4() ? ip.masked(64) : ip;
}

std::string keyed_text(const net::Ip& ip, Key::Ipv6 ipv6) {
  return keyed(ip, ipv6).text() + (ipv6 == Key::Ipv6::network && !ip.is_v4() ? "/64" : "");
}

Hash128 extend(Hash128 so_far, std::string_view part) {
  Hash128 hash = hash128(part, so_far.high);
  hash.low = (hash.low ^ so_far.low) | 1;
  return hash;
}

}  // namespace

Attribute Attribute::parse(std::string_view text) {
  std::string_view name = text;
  const auto kind = static_cast<Kind>(config::Choice{kind_names}.index_of(trim(take_until(name, ':'))));
  name = trim(name);
  if (kind < Kind::header && !name.empty())
    throw config::Invalid(fmt::format("\"{}\" takes no name after it", take_until(text, ':')));
  if (kind >= Kind::header && name.empty())
    throw config::Invalid(fmt::format("needs a name, as in {}:NAME", take_until(text, ':')));
  return {kind, kind == Kind::header ? lowercase(checked_header_name(name)) : std::string(name)};
}

std::string Attribute::text() const {
  return fmt::format("{}{}{}", kind_names[static_cast<std::size_t>(kind)], name.empty() ? "" : ":", name);
}

std::optional<std::string_view> Attribute::read(const Exchange& exchange) const {
  const RequestInfo& info = exchange.info;
  const Headers& headers = exchange.request.headers;
  switch (kind) {
    case Kind::ip:
      return info.client_text;
    case Kind::path:
      return info.path;
    case Kind::host:
      return host_name(info.host, headers.text);
    case Kind::consumer:
      return unless_empty(info.caller.consumer);
    case Kind::plan:
      return unless_empty(info.caller.plan);
    case Kind::groups:
      return unless_empty(exchange.keep(info.caller.groups_text()));
    case Kind::credential:
      return unless_empty(info.caller.credential);
    case Kind::all:
      return "all";
    case Kind::header:
      if (const auto credential = find_in(exchange.stripped_credentials, name)) return credential;
      return name == "host" ? info.host : headers.find(name);
    case Kind::cookie:
      return cookie_value(headers, name);
    case Kind::query:
      return query_value(Request{.target = info.target}.query(), name, headers.text);
    case Kind::param: {
      const auto raw = find_in(exchange.params, name);
      return raw ? percent_decode(*raw, headers.text) : raw;
    }
    case Kind::claim:
      return info.caller.claims != nullptr ? find_in(info.caller.claims->texts, name) : std::nullopt;
  }
  return std::nullopt;
}

Hash128 Key::hash(const Exchange& exchange, Ipv6 ipv6) const {
  Hash128 hash;
  for (const Attribute& part : parts) {
    if (part.kind == Kind::ip) {
      hash = extend(hash, keyed(exchange.info.client, ipv6).view());
      continue;
    }
    const auto value = part.read(exchange);
    if (!value || value->empty()) return hash_of_client(exchange.info.client, ipv6);
    hash = extend(hash, *value);
  }
  return hash;
}

Hash128 Key::hash_of_client(const net::Ip& client, Ipv6 ipv6) {
  Hash128 hash = hash128(keyed(client, ipv6).view());
  hash.low &= ~std::uint64_t{1};
  return hash;
}

Hash128 Key::hash_of_value(std::string_view value, Ipv6 ipv6) const {
  Hash128 hash;
  for (const Attribute& part : parts) {
    const std::string_view text = trim(&part == &parts.back() ? value : take_until(value, ','));
    if (text.empty())
      throw config::Invalid(fmt::format("needs a value for each of {}, separated by commas", this->text()));
    if (part.kind == Kind::ip) {
      const net::Cidr range = net::Cidr::parse(text);
      if (range.bits != 128 && (range.bits != 64 || range.base.is_v4()))
        throw config::Invalid("takes one address or an IPv6 /64, not a range");
      hash = extend(hash, keyed(range.base, ipv6).view());
    } else {
      hash = extend(hash, part.kind == Kind::host ? lowercase(text) : std::string(text));
    }
  }
  return hash;
}

std::string Key::value(const Exchange& exchange, Ipv6 ipv6) const {
  std::string text;
  for (const Attribute& part : parts) {
    const auto value = part.read(exchange);
    if (!value || value->empty()) return keyed_text(exchange.info.client, ipv6);
    if (!text.empty()) text += ',';
    text += part.kind == Kind::ip ? keyed_text(exchange.info.client, ipv6) : std::string(*value);
  }
  return text;
}

bool Key::uses(Kind kind) const {
  return std::ranges::find(parts, kind, &Attribute::kind) != parts.end();
}

std::string Key::text() const {
  std::string text;
  for (const Attribute& part : parts) text.append(text.empty() ? "" : ",").append(part.text());
  return text;
}

}  // namespace tidegate::http

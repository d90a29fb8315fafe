#include "tidegate/discovery/target.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tidegate::discovery {

using namespace config;

namespace {

bool is_label(std::string_view text) {
  return is_service_name(text) && text.size() <= 63 && text.find_first_of("._") == std::string_view::npos;
}

std::string checked_port(std::string_view text) {
  if (text.empty() || !std::ranges::all_of(text, is_digit)) return checked_label(text);
  return std::to_string(Integer{1, 65535}.parse(text));
}

std::string checked_dns_name(std::string_view text) {
  if (!is_service_name(lowercase(text))) throw Invalid("takes a DNS name, as in _http._tcp.orders.internal");
  return std::string(text);
}

void describe_port(Fields& fields, std::string& port) {
  fields.add("port", port, Checked(checked_port),
             "For kubernetes: a port's name, or its number in the Service. By default, the only one.");
}

void refuse_unless_kind(const Fields& fields, std::string_view key, SourceKind kind, SourceKind wanted) {
  if (kind != wanted && fields.has(key))
    fields.error(key, fmt::format("applies only to {}", name_of(wanted)));
}

}  // namespace

std::string checked_label(std::string_view text) {
  if (!is_label(text))
    throw Invalid(
        fmt::format("\"{}\" is no Kubernetes name, which has lower-case letters, digits and hyphens", text));
  return std::string(text);
}

std::string checked_kubernetes_service(std::string_view text) {
  if (!contains(text, "/")) throw Invalid("takes NAMESPACE/SERVICE, as in default/orders");
  const std::string namespace_name = checked_label(take_until(text, '/'));
  return namespace_name + "/" + checked_label(text);
}

bool is_service_name(std::string_view name) {
  const auto is_allowed = [](char c) {
    return (is_alnum(c) && c == to_lower(c)) || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && name.size() <= 254 && std::ranges::all_of(name, is_allowed);
}

void Target::describe(Fields& fields) {
  std::array<std::string, source_kind_names.size()> names;
  names[static_cast<std::size_t>(kind)] = name;
  auto& [kubernetes, consul, eureka, srv, file] = names;
  fields.add("kubernetes", kubernetes, Checked(checked_kubernetes_service), "A Service, as NAMESPACE/NAME.");
  fields.add("consul", consul, Checked(checked_name), "A service's name in Consul.");
  fields.add("eureka", eureka, Checked(checked_name), "An application's name in Eureka, in any letter case.");
  fields.add("srv", srv, Checked(checked_dns_name), "A name that has SRV records.");
  fields.add("file", file, Text{}, "A YAML or JSON list, as for endpoints.");
  describe_port(fields, port);
  fields.add("tags", tags, List{Text{}}, "For consul: an instance must have all of them.");
  if (!fields.checking()) return;
  fields.exactly_one_of({"kubernetes", "consul", "eureka", "srv", "file"});
  if (!fields.checking()) return;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!fields.has(source_kind_names[i])) continue;
    kind = static_cast<SourceKind>(i);
    name = names[i];
  }
  if (kind == SourceKind::file) name = fields.reader().resolve(name, fields.place("file").at).string();
  refuse_unless_kind(fields, "port", kind, SourceKind::kubernetes);
  refuse_unless_kind(fields, "tags", kind, SourceKind::consul);
}

std::string Target::text() const {
  return fmt::format("{} {}{}{}{}{}", name_of(kind), name, port.empty() ? "" : " port ", port,
                     tags.empty() ? "" : " tags ", fmt::join(tags, ","));
}

void Catalog::describe(Fields& fields) {
  fields.require("from", kind, Choice{std::span(source_kind_names).first(3)}, "The registry.");
  fields.add("namespace", namespace_name, Checked(checked_label), "For kubernetes: whose Services they are.");
  describe_port(fields, port);
  if (!fields.checking()) return;
  refuse_unless_kind(fields, "namespace", kind, SourceKind::kubernetes);
  refuse_unless_kind(fields, "port", kind, SourceKind::kubernetes);
  if (kind == SourceKind::kubernetes && !fields.has("namespace"))
    fields.error({}, "\"namespace\" is required with kubernetes");
}

std::string Catalog::prefix() const {
  std::string text = std::string(name_of(kind)) + ":";
  for (const std::string& part : {namespace_name, port}) text += part.empty() ? "" : part + ":";
  return text;
}

Target Catalog::target_of(std::string_view service) const {
  return {kind, fmt::format("{}{}{}", namespace_name, namespace_name.empty() ? "" : "/", service), port};
}

}  // namespace tidegate::discovery

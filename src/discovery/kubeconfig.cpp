#include "kubeconfig.hpp"

#include <fmt/format.h>

#include "tidegate/net/base64.hpp"

namespace tidegate::discovery {

using config::Invalid;
using config::Node;

namespace {

std::string text_of(const Node& map, std::string_view key) {
  const Node::Entry* entry = map.find(key);
  return entry != nullptr ? entry->value->text : "";
}

/// The `cluster` of the entry of `clusters` that has the name, and so on.
const Node& named(const Node& root, std::string_view kind, std::string_view name) {
  if (const Node::Entry* list = root.find(fmt::format("{}s", kind))) {
    for (const auto& item : list->value->items) {
      if (text_of(*item, "name") == name && item->find(kind) != nullptr) return *item->find(kind)->value;
    }
  }
  throw Invalid(fmt::format("has no {} named \"{}\"", kind, name));
}

}  // namespace

KubernetesAccess read_kubeconfig(const config::File& file, std::string_view context, config::Reader& reader,
                                 config::Position at) {
  config::TreeSize size;
  std::vector<config::Problem> problems;
  const std::shared_ptr<const Node> root = config::parse_yaml(file.content, 0, size, problems);
  if (!problems.empty())
    throw Invalid(fmt::format("on its line {}: {}", problems.front().at.line, problems.front().message));
  const std::string context_name = context.empty() ? text_of(*root, "current-context") : std::string(context);
  if (context_name.empty()) throw Invalid("has no current-context; name one with \"context\"");
  const Node& chosen = named(*root, "context", context_name);
  const Node& cluster = named(*root, "cluster", text_of(chosen, "cluster"));
  const Node nobody;
  const Node& user = text_of(chosen, "user").empty() ? nobody : named(*root, "user", text_of(chosen, "user"));
  for (const std::string_view key : {"exec", "auth-provider", "username", "as", "proxy-url"}) {
    for (const Node* part : {&user, &cluster}) {
      if (const Node::Entry* entry = part->find(key);
          entry != nullptr && entry->value->kind != Node::Kind::null)
        throw Invalid(
            fmt::format("uses \"{}\", which is not supported; give a server, and a token, a tokenFile or a "
                        "client certificate",
                        key));
    }
  }

  const std::filesystem::path folder = std::filesystem::path(file.path).parent_path();
  const auto pem = [&](const Node& map, const std::string& key) -> std::optional<config::File> {
    if (const std::string data = text_of(map, key + "-data"); !data.empty()) {
      const std::optional<std::string> content = net::decode_base64(data);
      if (!content) throw Invalid(fmt::format("its {}-data is not base64", key));
      return config::File{file.path, *content};
    }
    if (text_of(map, key).empty()) return std::nullopt;
    const std::string path = folder / text_of(map, key);
    const std::optional<std::string> content = reader.read_named_file(path, at);
    return config::File{path, content.value_or(""), !content};
  };
  KubernetesAccess access{.url = http::Url::parse(text_of(cluster, "server")),
                          .token = text_of(user, "token")};
  if (const std::string path = text_of(user, "tokenFile"); !path.empty())
    access.token_file = reader.resolve((folder / path).string(), at);
  access.tls = {.ca = pem(cluster, "certificate-authority"),
                .server_name = text_of(cluster, "tls-server-name"),
                .cert = pem(user, "client-certificate"),
                .key = pem(user, "client-key"),
                .verify = !iequals(text_of(cluster, "insecure-skip-tls-verify"), "true")};
  if (access.tls.cert.has_value() != access.tls.key.has_value())
    throw Invalid("needs both a client-certificate and a client-key, or neither");
  access.tls.prepare();
  return access;
}

}  // namespace tidegate::discovery

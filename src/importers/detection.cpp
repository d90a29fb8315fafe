#include "detection.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace tidegate::importers {

using config::Node;

namespace {

/// Whether a key starts with these, however they are nested or dotted. They are relaxed, and end with a dot.
bool has_keys(const Node& map, std::string_view keys) {
  return std::ranges::any_of(map.entries, [&](const Node::Entry& entry) {
    const std::string own = relaxed(entry.key) + ".";
    return own.starts_with(keys) ||
           (keys.starts_with(own) && has_keys(*entry.value, keys.substr(own.size())));
  });
}

bool is_kong(const Node& root) {
  const auto is_list = [&](std::string_view key) {
    const Node::Entry* entry = root.find(key);
    return entry != nullptr && entry->value->kind == Node::Kind::list;
  };
  constexpr auto entities = std::to_array<std::string_view>(
      {"services", "routes", "upstreams", "consumers", "plugins", "consumer_groups", "certificates"});
  // The second is a config of this gateway's own.
  return root.find("_format_version") != nullptr ||
         (root.find("listeners") == nullptr && !has_keys(root, "spring.") &&
          std::ranges::any_of(entities, is_list));
}

bool shows(const Node& root, Source source) {
  const auto has_version = [&](std::string_view key) {
    return root.find(key) != nullptr && root.find(key)->value->kind == Node::Kind::scalar;
  };
  switch (source) {
    case Source::kong:
      return is_kong(root);
    case Source::spring:
      return has_keys(root, "spring.cloud.gateway.");
    case Source::zuul:
      return has_keys(root, "zuul.");
    case Source::openapi:
      return has_version("openapi") || has_version("swagger");
  }
  return false;
}

bool is_spring_boot(Source source) {
  return source == Source::spring || source == Source::zuul;
}

}  // namespace

std::string_view title_of(Source source) {
  constexpr auto titles =
      std::to_array<std::string_view>({"Kong", "Spring Cloud Gateway", "Zuul", "OpenAPI"});
  return titles[static_cast<std::size_t>(source)];
}

Source detect_source(std::span<const Document> documents, std::optional<Source> wanted) {
  if (documents.empty()) throw Broken({}, "the file is empty");
  const auto first_showing = [&](Source source) {
    return std::ranges::find_if(documents, [&](const Document& each) { return shows(*each, source); });
  };
  std::optional<Source> found = wanted;
  for (const Source source : {Source::openapi, Source::kong, Source::spring, Source::zuul}) {
    const auto shown = first_showing(source);
    if (shown == documents.end() || source == found) continue;
    // An application that has moved from one to the other may have the keys of both.
    const bool is_settled = wanted && is_spring_boot(source) && is_spring_boot(*wanted) &&
                            first_showing(*wanted) != documents.end();
    if (found && !is_settled)
      throw Broken((*shown)->at,
                   fmt::format("this is for {}, {} {}{}", title_of(source),
                               wanted ? "and not for" : "and there are also settings for", title_of(*found),
                               wanted || !is_spring_boot(*found) ? "" : "; choose one with --from"));
    if (!found) found = source;
  }
  if (!found)
    throw Broken(documents.front()->at, "this is no file of Kong, Spring Cloud Gateway, Zuul or OpenAPI");

  const auto is_foreign = [&](const Document& each) { return !shows(*each, *found); };
  // With a registry, Zuul needs no key of its own.
  const bool has_routes_anyway =
      *found == Source::zuul &&
      std::ranges::any_of(documents, [](const Document& each) { return has_keys(*each, "eureka."); });
  const auto foreign = std::ranges::find_if(documents, is_foreign);
  if (is_spring_boot(*found) ? std::ranges::all_of(documents, is_foreign) && !has_routes_anyway
                             : foreign != documents.end())
    throw Broken((*foreign)->at, fmt::format("this has no settings for {}", title_of(*found)));
  return *found;
}

}  // namespace tidegate::importers

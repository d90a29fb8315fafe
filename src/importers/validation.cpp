#include "validation.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "patterns.hpp"
#include "variables.hpp"
#include "writer.hpp"

namespace tidegate::importers {

using Kind = LineOwner::Kind;

namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// One round of repairs. The model's lists keep their order until it ends.
class Repairs {
 public:
  explicit Repairs(Model& model) : model_(model) {}

  /// `error` is the keys that lead to a value, and what is wrong with it.
  void repair(const LineOwner& owner, std::string_view error) {
    if (!seen_.emplace(owner.kind, owner.index, owner.key, owner.filter).second) return;
    const std::size_t colon = std::min(error.find(": "), error.size());
    keys_ = error.substr(0, colon);
    why_ = error.substr(std::min(colon + 2, error.size()));
    switch (owner.kind) {
      case Kind::none:
        return;
      case Kind::listener:
        return repair_listener(model_.listener);
      case Kind::section:
        return repair_section(model_.sections[owner.index]);
      case Kind::consumer:
        // Without its groups, a consumer would pass a rule that excludes them.
        return repair_definition(model_.consumers[owner.index], "consumer", owner.key,
                                 !is_one_of(owner.key, {"", "groups"}));
      case Kind::defaults:
        model_.notes.leave_out({}, fmt::format("{}: {}", keys_, why_));
        return erase(model_.upstream_defaults, owner.key);
      case Kind::upstream:
        return repair_definition(model_.upstreams[owner.index], "upstream", owner.key,
                                 !is_one_of(owner.key, {"", "endpoints", "discover", "tls"}));
      case Kind::route:
        return repair_route(model_.routes[owner.index], owner.key);
      case Kind::filter:
        refused_filters_.emplace(content_of(model_.routes[owner.index].filters[owner.filter]), why_);
        has_changed_ = true;
    }
  }

  /// Returns whether anything has changed.
  bool finish() {
    for (auto* definitions : {&model_.consumers, &model_.upstreams})
      std::erase_if(*definitions, [](const Definition& each) { return each.name.empty(); });
    for (Route& route : model_.routes) {
      std::erase_if(route.filters, [&](const Filter& filter) {
        const auto refused = refused_filters_.find(content_of(filter));
        if (refused == refused_filters_.end()) return false;
        route.notes.push_back(
            {is_one_of(filter.type, {"cors", "cache"}) ? Level::left_out : Level::closed, route.at,
             fmt::format("the {} filter that stands for it is not valid: {}", filter.type, refused->second)});
        return true;
      });
    }
    return has_changed_;
  }

 private:
  static std::string content_of(const Filter& filter) { return filter.entry().flow(); }

  void erase(Yaml& map, std::string_view key) {
    has_changed_ |= static_cast<bool>(map.get(key));
    map.set(key, {});
  }

  void repair_listener(Definition& listener) {
    const Yaml harmless = "127.0.0.1:8080";
    listener.notes.leave_out(listener.at, fmt::format("the listener's address: {}; see --listen", why_));
    has_changed_ |= listener.settings.get("address") != harmless;
    listener.settings.set("address", harmless);
  }

  void repair_section(Definition& section) {
    if (!section.settings) return;
    model_.notes.leave_out(section.at, fmt::format("{}: {}", keys_, why_));
    section.settings = {};
    has_changed_ = true;
  }

  void repair_definition(Definition& definition, std::string_view kind, const std::string& key,
                         bool can_do_without) {
    if (definition.name.empty()) return;
    if (can_do_without && definition.settings.get(key)) {
      definition.notes.leave_out(definition.at,
                                 fmt::format("{} of the {} {}: {}", key, kind, definition.name, why_));
      return erase(definition.settings, key);
    }
    model_.notes.append(definition.notes);
    model_.notes.leave_out(definition.at, fmt::format("the {} {}: {}", kind, definition.name, why_));
    definition.name.clear();
    has_changed_ = true;
  }

  void repair_route(Route& route, const std::string& key) {
    if (is_one_of(key, {"timeouts", "retries", "breaker", "bulkhead"})) {
      route.notes.leave_out(route.at, fmt::format("{}: {}", key, why_));
      return erase(route.action, key);
    }
    route.notes.close(route.at, is_one_of(key, {"upstream", "split"})
                                    ? "its upstream was left out"
                                    : fmt::format("{}: {}", keys_.substr(keys_.find('.') + 1), why_));
    if (key == "match") return widen(route.match);
    has_changed_ |= route.rewrite || route.action;
    route.rewrite = {};
    if (key != "rewrite") route.action = {};
  }

  /// A closed route must still take all its requests, or a less guarded one might.
  void widen(Yaml& match) {
    std::string_view rest = keys_;
    rest.remove_prefix(std::min(rest.find("match.") + 6, rest.size()));
    const std::string key(rest.substr(0, rest.find_first_of(".[")));
    const Yaml& refused = match.get(key);
    const std::string stem = fixed_start(
        as_plain_text(refused.is_list() ? refused.entries().front().second.text() : refused.text()));
    const bool is_path = is_one_of(key, {"regex", "path", "prefix", "starts_with"}) && stem != refused.text();
    erase(match, key);
    if (is_path) match.set("starts_with", stem);
  }

  Model& model_;
  std::set<std::tuple<Kind, std::size_t, std::string, std::size_t>> seen_;
  /// With why.
  TextMap<std::string> refused_filters_;
  std::string keys_;
  std::string why_;
  bool has_changed_ = false;
};

}  // namespace

std::set<std::string> variables_of(const gateway::Snapshot& snapshot) {
  std::set<std::string> names;
  for (const auto& [at, assumed] : snapshot.assumed_values) {
    for (std::string_view rest = assumed.expressions; !rest.empty();)
      names.emplace(take_until(rest, '}').substr(2));
  }
  // These are the files that variables name.
  std::erase_if(names, [](const std::string& name) { return name.starts_with("file:"); });
  return names;
}

std::shared_ptr<const gateway::Snapshot> load_repairing(Model& model, std::span<const File> files) {
  for (;;) {
    const Written written = write_config(model, files, {});
    if (written.text.size() > config::max_file_size)
      throw Broken({}, fmt::format("the config would be larger than the {} MiB that a file may have",
                                   config::max_file_size >> 20));
    const gateway::Loaded loaded =
        gateway::load(config::Document{"the imported config", {}, {}, [&] { return written.text; }},
                      config::Secrets::all_missing, gateway::Findings::errors);
    if (loaded.snapshot) return loaded.snapshot;
    Repairs repairs(model);
    for (const config::Finding& finding : loaded.findings) {
      if (finding.level == config::Finding::Level::error && finding.line > 0 &&
          std::cmp_less_equal(finding.line, written.owners.size()))
        repairs.repair(written.owners[static_cast<std::size_t>(finding.line - 1)], finding.message);
    }
    if (!repairs.finish()) throw Broken({}, "no valid config can be made of it: " + loaded.errors.front());
  }
}

}  // namespace tidegate::importers

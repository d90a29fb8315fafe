#include "tidegate/routing/query_change.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"

namespace tidegate::routing {

void QueryChange::describe(config::Fields& fields) {
  using namespace config;
  const Map values{Text{}, MaybeSecret{{true}}};
  fields.add("set", set_, values, "Parameters that replace any of their name.");
  fields.add("add", add_, values, "Parameters that join any of their name.");
  fields.add("default", defaults_, values, "Parameters that are set only where they are absent.");
  fields.add("replace", replace_, values, "Parameters that are set only where they are present.");
  fields.add("rename", rename_, Map{Text{}, Text{}}, "Old names, and new ones.");
  fields.add("remove", remove_, List{Text{}}, "Names of parameters to drop.");
  if (!fields.checking()) return;
  place_ = fields.place();
  if (set_.empty() && add_.empty() && defaults_.empty() && replace_.empty() && rename_.empty() &&
      remove_.empty())
    fields.error({}, "needs set, add or remove, or default, replace or rename");
  for (const auto* edits : {&set_, &add_, &defaults_, &replace_}) {
    for (const auto& [name, value] : *edits) http::hide_if_credential(fields, name, value);
  }
}

void QueryChange::prepare(const TextSet& parameters, config::Reader& reader) {
  edits_.clear();
  for (const auto& [listed, action] : {std::pair(&set_, Action::set),
                                       {&replace_, Action::set_if_present},
                                       {&add_, Action::add},
                                       {&defaults_, Action::set_if_absent}}) {
    for (const auto& [name, value] : *listed) edits_.push_back({name, {value, parameters}, action});
  }
  for (const Edit& edit : edits_) edit.value.note_unknown_names(reader, place_, edit.name, parameters);
}

std::vector<http::Attribute> QueryChange::sources() const {
  std::vector<http::Attribute> all;
  for (const Edit& edit : edits_) {
    for (const http::ValueTemplate::Part& part : edit.value.parts()) {
      if (part.kind == http::ValueTemplate::Part::Kind::attribute) all.push_back(part.attribute);
    }
  }
  return all;
}

void QueryChange::refuse_caller_placeholders(const TextSet& parameters, config::Reader& reader) const {
  for (const Edit& edit : edits_) {
    if (edit.value.needs_caller(parameters))
      reader.error(place_,
                   fmt::format("{}: a rewrite comes before the filters, so the caller is not known yet; "
                               "send it in a header, or with the request_query filter",
                               edit.name));
  }
}

std::string_view QueryChange::apply(std::string_view target, std::string_view route,
                                    http::Exchange& exchange) const {
  Arena& arena = exchange.request.headers.text;
  std::string_view query = target;
  const std::string_view path = take_until(query, '?');
  std::vector<std::string_view> pairs;
  while (!query.empty()) pairs.push_back(take_until(query, '&'));
  const auto named = [&](std::string_view name) {
    return [&arena, name](std::string_view pair) {
      return http::percent_decode(take_until(pair, '='), arena, true) == name;
    };
  };

  for (const std::string& name : remove_) std::erase_if(pairs, named(name));
  for (const auto& [old_name, new_name] : rename_) {
    if (old_name == new_name || std::ranges::none_of(pairs, named(old_name))) continue;
    std::erase_if(pairs, named(new_name));
    for (std::string_view& pair : pairs) {
      if (named(old_name)(pair))
        pair =
            arena.join({http::percent_encode(new_name), pair.substr(std::min(pair.find('='), pair.size()))});
    }
  }
  for (const Edit& edit : edits_) {
    if (edit.action ==
        (std::ranges::any_of(pairs, named(edit.name)) ? Action::set_if_absent : Action::set_if_present))
      continue;
    const auto value =
        edit.value.fill(exchange, {route}, [](const auto& /*part*/, auto read) { return read; });
    auto place = std::ssize(pairs);
    // The client's own must not pass for a value that is missing.
    if (edit.action != Action::add || !value) {
      place = std::ranges::find_if(pairs, named(edit.name)) - pairs.begin();
      std::erase_if(pairs, named(edit.name));
    }
    if (value)
      pairs.insert(pairs.begin() + place,
                   arena.join({http::percent_encode(edit.name), "=", http::percent_encode(*value)}));
  }
  return pairs.empty() ? path : arena.keep(fmt::format("{}?{}", path, fmt::join(pairs, "&")));
}

}  // namespace tidegate::routing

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
  fields.add("remove", remove_, List{Text{}}, "Names of parameters to drop.");
  if (!fields.checking()) return;
  place_ = fields.place();
  if (set_.empty() && add_.empty() && remove_.empty()) fields.error({}, "needs set, add or remove");
  for (const auto* edits : {&set_, &add_}) {
    for (const auto& [name, value] : *edits) http::hide_if_credential(fields, name, value);
  }
}

void QueryChange::prepare(const TextSet& parameters, config::Reader& reader) {
  for (const auto& [name, value] : set_) edits_.push_back({name, {value, parameters}, true});
  for (const auto& [name, value] : add_) edits_.push_back({name, {value, parameters}, false});
  for (const Edit& edit : edits_) {
    edit.value.note_unknown_names(reader, place_, edit.name, parameters);
    if (edit.value.needs_caller(parameters))
      reader.error(place_,
                   fmt::format("{}: a rewrite comes before the filters, so the caller is not known yet; "
                               "send it in a header",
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
  for (const Edit& edit : edits_) {
    const auto value =
        edit.value.fill(exchange, {route}, [](const auto& /*part*/, auto read) { return read; });
    auto place = std::ssize(pairs);
    // The client's own must not pass for a value that is missing.
    if (edit.replaces || !value) {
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

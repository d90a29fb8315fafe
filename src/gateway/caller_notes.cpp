#include "caller_notes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/config/edit_distance.hpp"

namespace tidegate::gateway {

using filters::CallerOrigins;

namespace {

/// The filters that share an allowance, or all uses of one entry of a filter set.
struct Use {
  filters::CallerUse expected;
  config::Place place;
  CallerOrigins origins;
};

void merge(CallerOrigins& all, const CallerOrigins& more) {
  for (const auto origin :
       {&CallerOrigins::consumers, &CallerOrigins::bare_names, &CallerOrigins::prefixed_names,
        &CallerOrigins::trusted_names, &CallerOrigins::plans, &CallerOrigins::groups})
    all.*origin |= more.*origin;
}

void note_unknown(const Use& use, std::string_view what, const std::vector<std::string>& names,
                  const TextSet& known, config::Reader& reader) {
  for (const std::string& name : names) {
    if (!known.contains(name))
      reader.note(
          use.place,
          fmt::format("no consumer has the {} \"{}\"{}", what, name,
                      config::suggest(name, std::vector<std::string_view>(known.begin(), known.end()))));
  }
}

void report_on(const Use& use, const auth::Consumers& consumers, config::Reader& reader) {
  const CallerOrigins& origins = use.origins;
  if (!origins.plans) note_unknown(use, "plan", use.expected.plans, consumers.plans(), reader);
  if (!origins.groups) note_unknown(use, "group", use.expected.groups, consumers.groups(), reader);
  const bool has_outside_names = origins.bare_names || origins.prefixed_names || origins.trusted_names;
  if (!has_outside_names) {
    for (const std::string& name : use.expected.consumers) {
      if (consumers.by_name(trim(name)) == nullptr)
        reader.note(use.place,
                    fmt::format("the override \"{}\" names no consumer; correct it, or remove it", name));
    }
  }
  if (!use.expected.allowance.empty() && origins.consumers && origins.bare_names)
    reader.note(use.place,
                "a token whose sub spells a consumer's name would share that consumer's allowance; give the "
                "token's filter a consumer_prefix");
  if (!use.expected.allowance.empty() && !origins.consumers && !has_outside_names)
    reader.note(use.place,
                "no filter before it names a consumer, so it counts by the client's address; give "
                "forward_auth a consumer_header");
}

/// A plan that nothing names may be the free one. One that is nearly another is more likely a slip.
void note_misspelt_plans(const config::Named<auth::ConsumerOptions>& listed, const TextSet& named,
                         config::Reader& reader) {
  TextSet seen = named;
  for (const auto& [name, options] : listed) {
    const std::string& plan = options.plan;
    // Plans such as tier1 and tier2 are alike on purpose.
    if (plan.empty() || contains("0123456789", plan.substr(plan.size() - 1)) || !seen.insert(plan).second)
      continue;
    const auto meant = std::ranges::find_if(named, [&](const std::string& other) {
      return config::edit_distance(plan, other) <= std::min<std::size_t>(2, plan.size() - 1);
    });
    if (meant != named.end())
      reader.note(
          {options.at, fmt::format("consumers.{}.plan", name)},
          fmt::format("no limit or require names the plan \"{}\"; did you mean \"{}\"?", plan, *meant));
  }
}

}  // namespace

void CallerNotes::add_route(const filters::Chain& chain) {
  CallerOrigins origins;
  for (const filters::Entry* entry : chain.entries) {
    const filters::Filter& filter = *entry->filter;
    if (filter.required_identity() != filters::Filter::Identity::none)
      merge(users_.try_emplace(&filter, User{entry->place}).first->second.origins, origins);
    if (filter.provided_identity() == filters::Filter::Identity::none) continue;
    for (const filters::Filter* alternative : filter.alternatives()) merge(origins, alternative->origins());
  }
}

void CallerNotes::report(const config::Named<auth::ConsumerOptions>& listed, const auth::Consumers& consumers,
                         config::Reader& reader) const {
  std::map<std::pair<std::string, config::Position>, Use> uses;
  for (const auto& [filter, user] : users_) {
    filters::CallerUse expected = filter->caller_use();
    const std::pair key(expected.allowance, expected.allowance.empty() ? user.place.at : config::Position{});
    Use& use = uses.try_emplace(key, Use{std::move(expected), user.place}).first->second;
    if (user.place.at < use.place.at) use.place = user.place;
    merge(use.origins, user.origins);
  }
  TextSet named_plans;
  for (const auto& [key, use] : uses) {
    report_on(use, consumers, reader);
    named_plans.insert(use.expected.plans.begin(), use.expected.plans.end());
  }
  note_misspelt_plans(listed, named_plans, reader);
}

}  // namespace tidegate::gateway

#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "tidegate/review/diff.hpp"

namespace tidegate::review {

using Flow = TrafficDiff::Flow;

namespace {

constexpr std::size_t max_items = 50;
constexpr std::size_t max_names = 5;

/// A JSON string reads better without its quotes.
std::string_view plain(std::string_view value) {
  const bool is_simple = value.size() > 2 && value.starts_with('"') && !contains(value, "\\");
  return is_simple ? value.substr(1, value.size() - 2) : value;
}

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string listed(const std::vector<std::string>& scopes) {
  return fmt::format("{}{}", fmt::join(scopes, ", "),
                     scopes.size() == TrafficDiff::max_scopes ? " and perhaps more" : "");
}

std::string headline(const Flow& flow) {
  const std::string loss = flow.weakened.empty()  ? ""
                           : flow.to.auth.empty() ? "needs no credential"
                                                  : fmt::format("has {}", fmt::join(flow.weakened, " and "));
  if (flow.from.name == flow.to.name)
    return fmt::format("route {} now has {}{}", flow.to.name, fmt::join(flow.weakened, " and "),
                       flow.to.auth.empty() ? ", and " + loss : "");
  const std::string what = flow.sample ? listed(flow.scopes) : "requests";
  if (flow.to.name.empty())
    return fmt::format("route {} {} {} to no route", flow.from.name, flow.sample ? "loses" : "may lose",
                       what);
  return fmt::format("route {} {} {} from route {}{}{}", flow.to.name, flow.sample ? "takes" : "may take",
                     what, flow.from.name, loss.empty() ? "" : ", and ", loss);
}

class Report {
 public:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text += printable(fmt::format(format, std::forward<Arguments>(arguments)...)) + "\n";
  }

  template <class Item, class Write>
  void list(const std::vector<Item>& items, const Write& write) {
    for (const Item& item : std::span(items).first(std::min(items.size(), max_items))) write(item);
    if (items.size() > max_items) line("  and {} more; --json lists all", items.size() - max_items);
  }

  void title(std::string_view words) { text += fmt::format("{}{}\n", text.empty() ? "" : "\n", words); }

  void flows(std::string_view heading, const std::vector<const Flow*>& all) {
    if (all.empty()) return;
    title(heading);
    list(all, [&](const Flow* flow) {
      line("  {}", headline(*flow));
      if (flow->sample) line("    sample  {}", flow->sample->text());
      for (const auto& [label, route] : {std::pair("before", &flow->from), {"after", &flow->to}})
        line("    {:<8}{}{}", label, route->text(), route->place.empty() ? "" : " (" + route->place + ")");
      if (const std::vector<std::string> lost = flow->to.lacks_of(flow->from); !lost.empty())
        line("    skips   {}", fmt::join(lost, ", "));
    });
  }

  void parts(char sign, const std::vector<SettingsDiff::Part>& all) {
    list(all, [&](const SettingsDiff::Part& part) {
      line("  {} {}{}{}{}", sign, part.name, part.place.empty() ? "" : " (" + part.place + ")",
           part.summary.empty() ? "" : ": ", part.summary);
    });
  }

  void settings(const SettingsDiff& diff) {
    if (diff.empty()) return;
    title("Settings");
    parts('+', diff.added);
    parts('-', diff.removed);
    list(diff.groups, [&](const SettingsDiff::Group& group) {
      const std::size_t shown = std::min(group.parts.size(), max_names);
      const std::string& place =
          std::ranges::find(diff.changed, group.parts.front(), &SettingsDiff::Part::name)->place;
      line("  ~ {}{}", fmt::join(std::span(group.parts).first(shown), ", "),
           shown < group.parts.size()     ? fmt::format(" and {} more", group.parts.size() - shown)
           : shown == 1 && !place.empty() ? " (" + place + ")"
                                          : "");
      list(group.changes, [&](const SettingsDiff::Change& change) { setting(change); });
    });
  }

  std::string text;

 private:
  void setting(const SettingsDiff::Change& change) {
    if (change.from.empty()) return line("      + {}: {}", change.key, plain(change.to));
    if (change.to.empty()) return line("      - {}: {}", change.key, plain(change.from));
    if (change.from == change.to)
      return line("      ~ {}: a secret, or a file's content, differs", change.key);
    line("      ~ {}: {} -> {}", change.key, plain(change.from), plain(change.to));
  }
};

}  // namespace

std::string Diff::text() const {
  if (empty()) return "Nothing would change.\n";
  std::vector<const Flow*> weakened;
  std::vector<const Flow*> moved;
  std::vector<const Flow*> undecided;
  for (const Flow& flow : traffic.moved) (flow.weakened.empty() ? moved : weakened).push_back(&flow);
  for (const Flow& flow : traffic.weakened_in_place) weakened.push_back(&flow);
  for (const Flow& flow : traffic.undecided) undecided.push_back(&flow);

  Report report;
  report.flows("Less authentication", weakened);
  if (weakened.empty() && !traffic.opened_listeners.empty()) report.title("Less authentication");
  for (const std::string& name : traffic.opened_listeners)
    report.line("  listener {} no longer asks for a client certificate", name);
  report.flows("Requests that move", moved);
  report.flows("Too hard to decide, because of a regex or a header that the gateway sets", undecided);
  if (!traffic.is_complete)
    report.title("Too many routes overlap to compare them all, so more requests may move.");
  if (!traffic.unknown_matches.empty())
    report.title("More requests may move, since these routes match by a variable that is missing");
  report.list(std::vector(traffic.unknown_matches.begin(), traffic.unknown_matches.end()),
              [&](const std::string& name) { report.line("  route {}", name); });
  if (!traffic.newly_routed.empty()) report.title("Requests that had no route");
  report.list(traffic.newly_routed, [&](const Flow& flow) {
    report.line("  route {} takes {}, which {}", flow.to.name, listed(flow.scopes), flow.to.text());
    report.line("    sample  {}", flow.sample.value().text());
  });
  report.settings(settings);
  if (!reset.empty() || !dropped.empty() || !needs_restart.empty()) report.title("State");
  report.list(reset, [&](const std::string& name) {
    report.line("  {} is reset: all its usage starts again", name);
  });
  report.list(dropped,
              [&](const std::string& name) { report.line("  {} is gone, and its usage with it", name); });
  report.list(needs_restart, [&](const std::string& key) { report.line("  {} needs a restart", key); });
  report.title(fmt::format("{} added, {} changed, {} removed; {}; {} with less authentication{}",
                           settings.added.size(), settings.changed.size(), settings.removed.size(),
                           counted(traffic.moved.size(), "move", "moves"),
                           weakened.size() + traffic.opened_listeners.size(),
                           undecided.empty() ? "" : fmt::format("; {} undecided", undecided.size())));
  return report.text;
}

}  // namespace tidegate::review

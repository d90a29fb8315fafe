#include "writer.hpp"

#include <algorithm>
#include <filesystem>

#include "variables.hpp"

namespace tidegate::importers {

using Kind = LineOwner::Kind;

namespace {

/// Filters of one scope that follow each other in a route.
struct Run {
  std::size_t route;
  std::size_t start;
  std::size_t end;
  std::string content = {};
};

class Writer {
 public:
  Writer(const Model& model, std::span<const File> files) : model_(model), files_(files) {
    shared_count_ = count_shared_filters();
    for (std::size_t route = 0; route < model.routes.size(); ++route) {
      for (const Run& run : runs_.emplace_back(runs_of(route))) ++sets_[run.content].uses;
    }
  }

  Written write(std::string_view heading) && {
    comment(heading, 0);
    comment(model_.notes, 0);
    line("");
    comment(model_.listener.notes, 0);
    line("listeners:");
    write_keys(model_.listener.settings, "  - ", 4, {Kind::listener});
    for (std::size_t i = 0; i < model_.sections.size(); ++i) {
      const Definition& section = model_.sections[i];
      if (!section.settings) continue;
      line("");
      line(section.name + ":", {Kind::section, i});
      write_keys(section.settings, "  ", 2, {Kind::section, i});
    }
    write_definitions("consumers", model_.consumers, Kind::consumer, {});
    if (model_.upstream_defaults) {
      line("\ndefaults:\n  upstream:");
      write_keys(model_.upstream_defaults, "    ", 4, {Kind::defaults});
    }
    write_definitions("upstreams", model_.upstreams, Kind::upstream, model_.upstream_defaults);
    write_sets();
    write_shared_filters();
    line(model_.routes.empty() ? "\nroutes: []" : "\nroutes:");
    for (std::size_t i = 0; i < model_.routes.size(); ++i) write_route(i);
    if (model_.tests) line("\ntests:");
    for (const auto& [key, test] : model_.tests.entries()) write_keys(test, "  - ", 4, {});
    return std::move(written_);
  }

 private:
  struct Set {
    std::size_t uses = 0;
    std::string name;
  };

  /// How many filters every route starts with that the original has on all.
  std::size_t count_shared_filters() const {
    const std::vector<Route>& routes = model_.routes;
    // A closed route answers before anything else can.
    if (routes.empty() ||
        std::ranges::any_of(routes, [](const Route& route) { return route.notes.closes(); }))
      return 0;
    const auto is_shared = [&](std::size_t position) {
      return std::ranges::all_of(routes, [&](const Route& route) {
        return position < route.filters.size() && route.filters[position].is_global &&
               route.filters[position].entry() == routes.front().filters[position].entry();
      });
    };
    std::size_t count = 0;
    while (is_shared(count)) ++count;
    return count;
  }

  std::vector<Run> runs_of(std::size_t route) const {
    const std::vector<Filter>& filters = model_.routes[route].filters;
    std::vector<Run> runs;
    for (std::size_t i = shared_count_; i < filters.size(); ++i) {
      if (runs.empty() || filters[i].scope != filters[i - 1].scope) runs.push_back({route, i, i});
      ++runs.back().end;
      if (!filters[i].scope.empty()) runs.back().content += filters[i].entry().flow() + "\n";
    }
    return runs;
  }

  void own(std::size_t from, const LineOwner& owner) {
    const auto added =
        std::count(written_.text.begin() + static_cast<std::ptrdiff_t>(from), written_.text.end(), '\n');
    written_.owners.insert(written_.owners.end(), static_cast<std::size_t>(added), owner);
  }

  void line(std::string_view text, const LineOwner& owner = {}) {
    const std::size_t from = written_.text.size();
    written_.text.append(text).append("\n");
    own(from, owner);
  }

  void value(const Yaml& yaml, std::string_view lead, std::size_t indent, const LineOwner& owner) {
    const std::size_t from = written_.text.size();
    yaml.write(written_.text, lead, indent);
    own(from, owner);
  }

  void comment(std::string_view text, std::size_t indent) {
    constexpr std::size_t width = 100;
    const std::string whole = printable(text);
    for (std::string_view rest = whole, margin = "# "; !rest.empty(); margin = "#   ") {
      const std::size_t end = rest.size() <= width
                                  ? rest.size()
                                  : std::min({rest.rfind(' ', width), rest.find(' ', width), rest.size()});
      line(std::string(indent, ' ').append(margin).append(rest.substr(0, end)));
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }

  /// A note that several routes have stands at the first.
  void comment(const Notes& notes, std::size_t indent) {
    for (const Note& note : notes) {
      Remark remark = remark_of(note, files_);
      remark.file = std::filesystem::path(remark.file).filename();
      if (const std::string text = remark.line_of_report(); commented_.insert(text).second)
        comment(text, indent);
    }
  }

  void write_keys(const Yaml& map, std::string_view first_lead, std::size_t indent, LineOwner owner) {
    const std::string margin(indent, ' ');
    for (const auto& [key, each] : map.entries()) {
      owner.key = key;
      value(each, std::string(std::exchange(first_lead, margin)) + spelt(key) + ":", indent + 2, owner);
    }
  }

  void write_definitions(std::string_view title, const std::vector<Definition>& all, Kind kind,
                         const Yaml& defaults) {
    if (!all.empty()) line(fmt::format("\n{}:", title));
    for (std::size_t i = 0; i < all.size(); ++i) {
      Yaml own_settings;
      for (const auto& [key, setting] : all[i].settings.entries())
        own_settings.append(key, only_if(setting != defaults.get(key), setting));
      comment(all[i].notes, 2);
      line(fmt::format("  {}:{}", spelt(all[i].name), own_settings ? "" : " {}"), {kind, i});
      write_keys(own_settings, "    ", 4, {kind, i});
    }
  }

  void write_filters(const Run& run, std::size_t indent) {
    for (std::size_t i = run.start; i < run.end; ++i) {
      const Filter& filter = model_.routes[run.route].filters[i];
      const std::string dash = std::string(indent, ' ') + "- " + filter.type;
      const LineOwner owner{Kind::filter, run.route, {}, i};
      filter.options ? value(filter.options, dash + ":", indent + 4, owner) : line(dash, owner);
    }
  }

  void write_closures(const Notes& notes, std::size_t indent) {
    for (const Note& note : notes) {
      if (note.level == Level::closed)
        line(std::string(indent, ' ') + "- closed: " + spelt(printable(as_plain_text(note.text))));
    }
  }

  void write_sets() {
    // Anything shorter is easier to read where it is used.
    constexpr std::size_t min_size = 50;
    UniqueNames names;
    bool has_title = false;
    for (const std::vector<Run>& runs : runs_) {
      for (const Run& run : runs) {
        Set& set = sets_.at(run.content);
        if (set.uses < 2 || run.content.size() < min_size || !set.name.empty()) continue;
        set.name = names.claim(model_.routes[run.route].filters[run.start].scope);
        if (!std::exchange(has_title, true)) line("\nfilter_sets:");
        line("  " + spelt(set.name) + ":");
        write_filters(run, 4);
      }
    }
  }

  void write_shared_filters() {
    if (shared_count_ > 0 || model_.notes.closes()) line("\nfilters:");
    write_closures(model_.notes, 2);
    write_filters({0, 0, shared_count_}, 2);
  }

  void write_route(std::size_t index) {
    const Route& route = model_.routes[index];
    const LineOwner owner{Kind::route, index};
    if (index > 0) line("");
    comment(route.notes, 2);
    write_keys(Yaml::map({{"name", route.name},
                          {"description", route.description},
                          {"priority", only_if(route.priority != 0, route.priority)},
                          {"match", route.match},
                          {"rewrite", route.rewrite}}),
               "  - ", 4, owner);
    if (route.notes.closes() || !runs_[index].empty()) line("    filters:", owner);
    write_closures(route.notes, 6);
    for (const Run& run : runs_[index]) {
      const std::string& set = sets_.at(run.content).name;
      set.empty() ? write_filters(run, 6) : line("      - use: " + spelt(set), owner);
    }
    comment(route.reason_for_offer, 4);
    if (route.offer) line("    # filters: " + route.offer.flow());
    // Only a closed route has no action.
    write_keys(route.action ? route.action : Yaml::map({{"respond", Yaml::map({{"status", 501}})}}), "    ",
               4, owner);
  }

  const Model& model_;
  std::span<const File> files_;
  std::size_t shared_count_ = 0;
  /// By route.
  std::vector<std::vector<Run>> runs_;
  /// By content.
  TextMap<Set> sets_;
  TextSet commented_;
  Written written_;
};

}  // namespace

Written write_config(const Model& model, std::span<const File> files, std::string_view heading) {
  return Writer(model, files).write(heading);
}

Remark remark_of(const Note& note, std::span<const File> files) {
  return {note.level, files[note.at.document].name, note.at.line, as_plain_text(note.text)};
}

}  // namespace tidegate::importers

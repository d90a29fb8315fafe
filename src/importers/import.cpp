#include "tidegate/importers/import.hpp"

#include <algorithm>
#include <filesystem>
#include <tuple>

#include <fmt/ranges.h>

#include "detection.hpp"
#include "priorities.hpp"
#include "route_tests.hpp"
#include "sources.hpp"
#include "validation.hpp"
#include "writer.hpp"

namespace tidegate::importers {

namespace {

Model read_model(Source source, std::span<const Document> documents, const Request& request) {
  if (!request.profiles.empty() && source != Source::spring && source != Source::zuul)
    throw std::invalid_argument("--profile is for Spring and Zuul");
  if (!request.upstream.empty() && source != Source::openapi)
    throw std::invalid_argument("--upstream is for OpenAPI");
  return source == Source::kong     ? read_kong(documents)
         : source == Source::spring ? read_spring(documents, request)
         : source == Source::zuul   ? read_zuul(documents, request)
                                    : read_openapi(documents, request);
}

/// Each name goes to the first route that has it, before any is given a number.
void name_routes(std::vector<Route>& routes) {
  UniqueNames names;
  TextSet seen;
  std::vector<Route*> later;
  for (Route& route : routes) {
    if (seen.insert(route.name).second) {
      route.name = names.claim(route.name);
    } else {
      later.push_back(&route);
    }
  }
  for (Route* route : later) route->name = names.claim(route->name);
}

/// Adds the paths of `next`, if that is all that sets it apart.
bool absorb(Route& route, const Route& next) {
  const auto rest_of = [](const Route& each) {
    return std::tie(each.name, each.at, each.priority, each.rewrite, each.filters, each.action);
  };
  if (rest_of(route) != rest_of(next) || route.notes.size() != next.notes.size()) return false;
  for (const std::string_view key : {"prefix", "starts_with", "path"}) {
    const auto is_alike = [&](const Yaml::Entry& one, const Yaml::Entry& other) {
      return one.first == other.first && (one.first == key || one == other);
    };
    const Yaml& added = next.match.get(key);
    if (!added || !std::ranges::equal(route.match.entries(), next.match.entries(), is_alike)) continue;
    if (!added.is_list()) route.match.add(key, added);
    for (const auto& [no_key, path] : added.entries()) route.match.add(key, path);
    return true;
  }
  return false;
}

void join_routes(std::vector<Route>& routes) {
  std::vector<Route> joined;
  for (Route& route : routes) {
    if (joined.empty() || !absorb(joined.back(), route)) joined.push_back(std::move(route));
  }
  routes = std::move(joined);
}

std::shared_ptr<const gateway::Snapshot> settle_routes(Model& model, std::span<const File> files) {
  std::vector<std::string> own_names;
  for (const Route& route : model.routes) own_names.push_back(route.name);
  name_routes(model.routes);
  auto snapshot = load_repairing(model, files);
  assign_priorities(model.routes, *snapshot->router);

  for (std::size_t i = 0; i < own_names.size(); ++i) model.routes[i].name = own_names[i];
  join_routes(model.routes);
  name_routes(model.routes);
  const bool is_same =
      model.routes.size() == own_names.size() &&
      std::ranges::all_of(model.routes, [](const Route& route) { return route.priority == 0; });
  return is_same ? snapshot : load_repairing(model, files);
}

void sort_by_place(Notes& notes) {
  std::ranges::stable_sort(notes, {},
                           [](const Note& note) { return std::pair(note.at.document, note.at.line); });
}

std::vector<Remark> remarks_of(const Model& model, std::span<const File> files) {
  Notes all = model.notes;
  all.append(model.listener.notes);
  for (const auto* definitions : {&model.consumers, &model.upstreams}) {
    for (const Definition& definition : *definitions) all.append(definition.notes);
  }
  for (const Route& route : model.routes) all.append(route.notes);
  sort_by_place(all);
  std::vector<Remark> remarks;
  TextSet seen;
  for (const Note& note : all) {
    if (Remark remark = remark_of(note, files); seen.insert(remark.line_of_report()).second)
      remarks.push_back(std::move(remark));
  }
  return remarks;
}

Result import_documents(const Request& request) {
  const std::vector<Document> documents = read_documents(request.files);
  Result result{detect_source(documents, request.source)};
  Model model = read_model(result.source, documents, request);
  if (!request.listen.empty()) model.listener.settings.set("address", request.listen);
  const auto snapshot = settle_routes(model, request.files);
  result.variables = variables_of(*snapshot);
  add_tests(model, *snapshot);

  sort_by_place(model.notes);
  std::vector<std::string> names;
  for (const File& file : request.files) names.push_back(std::filesystem::path(file.name).filename());
  result.config =
      write_config(model, request.files,
                   fmt::format("Imported from {}: {}", title_of(result.source), fmt::join(names, ", ")))
          .text;
  result.remarks = remarks_of(model, request.files);
  result.routes = model.routes.size();
  const bool closes_all = model.notes.closes();
  for (const Route& route : model.routes) result.closed_routes += closes_all || route.notes.closes() ? 1 : 0;
  return result;
}

}  // namespace

std::string Remark::line_of_report() const {
  return fmt::format("{}:{}: {}: {}", file, line,
                     level == Level::closed     ? "closed"
                     : level == Level::left_out ? "left out"
                                                : "note",
                     text);
}

bool Result::is_whole() const {
  return std::ranges::all_of(remarks, [](const Remark& remark) { return remark.level == Level::note; });
}

Result import_config(const Request& request) {
  try {
    return import_documents(request);
  } catch (const Problem& problem) {
    throw std::runtime_error(fmt::format("{}:{}: {}", request.files.at(problem.at.document).name,
                                         problem.at.line, problem.what()));
  }
}

}  // namespace tidegate::importers

#include "build.hpp"
#include "includes.hpp"
#include "tidegate/gateway/route_search.hpp"
#include "tidegate/script/environment.hpp"

namespace tidegate::gateway {

namespace {

void read_options(Options& options, config::Reader& reader) {
  const auto root = reader.parse();
  if (!root) return;
  options.files.push_back({reader.documents().front().name, root->find("routes") != nullptr});
  reader.within("", root->at, [&] { config::Object<Options>{}.read(*root, reader, options); });
  // With a file unread, the names that it defines would be reported missing from files that are not at fault.
  if (read_includes(options, reader)) reader.check_references();
}

Loaded load_from(config::Reader& reader, const Snapshot* previous, Findings wanted) {
  using Level = config::Finding::Level;

  auto snapshot = std::make_shared<Snapshot>();
  if (previous != nullptr) snapshot->state = runtime::StateStore(previous->state.items());
  read_options(snapshot->options, reader);
  if (reader.error_count() == 0) {
    build(*snapshot, reader, previous);
    // A script may make up an upstream's name as it runs.
    if (!snapshot->scripts || !snapshot->scripts->names_upstreams) reader.warn_of_unused("upstream");
  }
  if (wanted == Findings::all && snapshot->router) warn_of_shadowed_routes(*snapshot, reader);
  if (wanted == Findings::all && reader.error_count() == 0) note_unguarded_routes(*snapshot, reader);
  const std::vector<config::Finding> findings = reader.findings();
  return {reader.error_count() == 0 ? snapshot : nullptr,
          findings,
          texts_of(findings, Level::error),
          texts_of(findings, Level::warning),
          texts_of(findings, Level::note),
          reader.inputs(),
          reader.missing().list()};
}

}  // namespace

Loaded load(const std::filesystem::path& file, const Snapshot* previous, config::Secrets secrets,
            Findings wanted) {
  config::Reader reader(file, secrets);
  return load_from(reader, previous, wanted);
}

Loaded load(config::Document main, config::Secrets secrets, Findings wanted) {
  config::Reader reader(std::move(main), secrets);
  return load_from(reader, nullptr, wanted);
}

}  // namespace tidegate::gateway

#include "reloader.hpp"

#include <fmt/ranges.h>
#include <malloc.h>

#include "tidegate/base/events.hpp"
#include "tidegate/gateway/changes.hpp"

namespace tidegate::gateway {

namespace {

void log_findings(const ReloadResult& result) {
  for (const std::string& warning : result.warnings) log::warn("{}", warning);
  for (const std::string& note : result.notes) log::info("{}", note);
}

/// A file that was cut off before its routes, or before its `include`, is still valid YAML. Empty text if
/// none seems to be.
std::string cut_off_file(const Options& before, const Options& after) {
  constexpr std::string_view no_routes =
      ": it has no \"routes\", so it may be cut off; to serve none, write routes: []";
  const bool would_lose_routes = !before.routes.empty() || (before.kubernetes && !after.kubernetes);
  if (would_lose_routes && after.include.empty() && !after.files.front().has_routes_key)
    return after.files.front().name + std::string(no_routes);
  std::unordered_set<std::string_view> routes;
  for (const auto& route : after.routes) routes.insert(route->name);
  std::unordered_set<std::string_view> lost_routes;
  for (const auto& route : before.routes) {
    if (!routes.contains(route->name)) lost_routes.insert(before.file_of(route->place.at));
  }
  std::unordered_set<std::string_view> had_consumers;
  for (const auto& [name, consumer] : before.consumers) had_consumers.insert(before.file_of(consumer.at));
  for (const Options::File& file : after.files) {
    if (!file.has_routes_key && lost_routes.contains(file.name)) return file.name + std::string(no_routes);
    if (file.is_empty && had_consumers.contains(file.name))
      return file.name + ": it is empty, so it may be cut off; to have no consumers, write consumers: {}";
  }
  return {};
}

}  // namespace

void Reloader::load_first(const std::function<void(const std::shared_ptr<const Snapshot>&)>& start) {
  const Loaded loaded = load(file_);
  if (!loaded.snapshot) throw std::runtime_error(fmt::to_string(fmt::join(loaded.errors, "\n")));
  ::malloc_trim(0);
  start(loaded.snapshot);
  in_force_ = loaded.snapshot;
  history_.last = {.warnings = loaded.warnings, .notes = loaded.notes, .generation = ++history_.generation};
  history_.last_at = wall_clock();
  watch_.follow(loaded.inputs, reading_began_);
  log_findings(history_.last);
}

void Reloader::reload(Gateway::OnReload done) {
  if (done) waiting_.push_back(std::move(done));
  next_is_explicit_ = true;
  request();
}

void Reloader::request() {
  wanted_ = true;
  if (!loading_) begin();
}

void Reloader::join_again() {
  is_join_wanted_ = true;
  if (!loading_) begin_join();
}

void Reloader::begin_next() {
  loading_ = false;
  if (wanted_) return begin();
  if (is_join_wanted_) begin_join();
}

void Reloader::begin() {
  loading_ = true;
  wanted_ = false;
  is_explicit_ = std::exchange(next_is_explicit_, false);
  answering_ = std::exchange(waiting_, {});
  if (const auto file = watch_.being_written())
    return end({{file->string() + ": it is still being written"}});
  watch_.mark();
  reading_began_ = wall_clock();
  auto then = lifetime_.guard_and_post([this](const Loaded& loaded, const Cluster::Joined& joined,
                                              const ReloadResult& result) { take(loaded, joined, result); });
  const Cluster::Join join = prepare_join_();
  const bool submitted =
      loader_.submit([file = file_, previous = in_force_, before = of_files(), join, then] {
        Cluster::Joined joined;
        Loaded loaded{.inputs = {{file}}};
        ReloadResult result;
        try {
          loaded = load(file, previous.get());
          result = {loaded.errors, loaded.warnings, loaded.notes};
          if (loaded.snapshot) list_changes(*before, *loaded.snapshot, result);
          joined = {loaded.snapshot};
          if (loaded.snapshot && loaded.snapshot->options.kubernetes && join)
            joined = join(loaded.snapshot, previous.get());
        } catch (const std::exception& error) {
          result.errors = {error.what()};
        }
        // The parser's tree is many times the size of the config.
        ::malloc_trim(0);
        then(std::move(loaded), std::move(joined), std::move(result));
      });
  if (!submitted) end({{"cannot start a thread to read the config"}});
}

void Reloader::take(const Loaded& loaded, const Cluster::Joined& joined, ReloadResult result) {
  if (watch_.being_written()) {
    // What was read may be half of it. Closing the file brings the next reload.
    if (!answering_.empty() || !in_force_->options.server.watch_config)
      return end({{file_.string() + ": a file is still being written"}});
    return begin_next();
  }
  if (result.ok() && !is_explicit_) {
    if (std::string fault = cut_off_file(of_files()->options, loaded.snapshot->options); !fault.empty())
      result.errors.push_back(std::move(fault));
  }

  try {
    if (result.ok()) put_in_force(joined, result, [this](const ReloadResult& applied) { end(applied); });
  } catch (const std::runtime_error& error) {
    result.errors.emplace_back(error.what());
  }
  watch_.follow(loaded.inputs, reading_began_);
  if (!result.ok()) end({result.errors, result.warnings, result.notes});
}

void Reloader::end(ReloadResult result) {
  result.generation = history_.generation;
  std::error_code ignored;
  result.file = std::filesystem::absolute(file_, ignored);
  ++(result.ok() ? history_.successes : history_.failures);
  history_.last = result;
  history_.last_at = wall_clock();
  if (result.ok())
    events::info(events::Kind::reload, "reloaded as generation {}: {}", result.generation, summary(result));
  if (!result.ok())
    events::record(events::Kind::reload, log::Level::error,
                   fmt::format("reload refused, generation {} stays: {}", result.generation,
                               fmt::join(result.errors, "; ")));
  for (const std::string& error : result.errors)
    log::error("reload refused, generation {} stays: {}", result.generation, error);
  log_findings(result);
  for (const Gateway::OnReload& done : std::exchange(answering_, {})) done(result);
  begin_next();
}

void Reloader::put_in_force(const Cluster::Joined& joined, const ReloadResult& result,
                            Gateway::OnReload done) {
  // The old snapshot is held until every worker has released it, so that freeing it delays none of them.
  apply_(
      joined.snapshot, result,
      [old = in_force_, on_applied = joined.on_applied, done = std::move(done)](const ReloadResult& applied) {
        if (on_applied) on_applied();
        done(applied);
      });
  in_force_ = joined.snapshot;
  ++history_.generation;
}

void Reloader::begin_join() {
  is_join_wanted_ = false;
  const Cluster::Join join = prepare_join_();
  if (!join || !in_force_->options.kubernetes) return;
  loading_ = true;
  auto then = lifetime_.guard_and_post(
      [this](const Cluster::Joined& joined, const std::string& error) { take_joined(joined, error); });
  const bool submitted = loader_.submit([files = of_files(), previous = in_force_, join, then] {
    try {
      then(join(files, previous.get()), std::string());
    } catch (const std::exception& error) {
      then(Cluster::Joined(), std::string(error.what()));
    }
    ::malloc_trim(0);
  });
  if (!submitted) take_joined({}, "cannot start a thread");
}

void Reloader::take_joined(const Cluster::Joined& joined, const std::string& error) {
  try {
    if (!joined.snapshot) throw std::runtime_error(error);
    put_in_force(joined, {}, [this](const ReloadResult& /*applied*/) { begin_next(); });
  } catch (const std::runtime_error& refusal) {
    log::warn("the cluster's changes wait, and generation {} stays: {}", history_.generation, refusal.what());
    next_join_.set_after(5s);
    begin_next();
  }
}

}  // namespace tidegate::gateway

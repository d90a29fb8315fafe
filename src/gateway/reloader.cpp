#include "reloader.hpp"

#include <fmt/ranges.h>
#include <malloc.h>

#include "changes.hpp"

namespace tidegate::gateway {

namespace {

void log_findings(const ReloadResult& result) {
  for (const std::string& warning : result.warnings) log::warn("{}", warning);
  for (const std::string& note : result.notes) log::info("{}", note);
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
  watch_.follow(loaded.files, reading_began_);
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

void Reloader::begin() {
  loading_ = true;
  wanted_ = false;
  is_explicit_ = std::exchange(next_is_explicit_, false);
  answering_ = std::exchange(waiting_, {});
  if (const auto file = watch_.being_written())
    return end({{file->string() + ": it is still being written"}});
  watch_.mark();
  reading_began_ = wall_clock();
  auto then = lifetime_.guard_and_post(
      [this](const Loaded& loaded, const ReloadResult& result) { take(loaded, result); });
  const bool submitted = loader_.submit([file = file_, previous = in_force_, then] {
    Loaded loaded{.files = {file}};
    ReloadResult result;
    try {
      loaded = load(file, previous.get());
      result = {loaded.errors, loaded.warnings, loaded.notes};
      if (loaded.snapshot) list_changes(*previous, *loaded.snapshot, result);
    } catch (const std::exception& error) {
      result.errors = {error.what()};
    }
    // The parser's tree is many times the size of the config.
    ::malloc_trim(0);
    then(std::move(loaded), std::move(result));
  });
  if (!submitted) end({{"cannot start a thread to read the config"}});
}

void Reloader::take(const Loaded& loaded, ReloadResult result) {
  if (watch_.being_written()) {
    // What was read may be half of it. Closing the file brings the next reload.
    if (!answering_.empty() || !in_force_->options.server.watch_config)
      return end({{file_.string() + ": a file is still being written"}});
    loading_ = false;
    return wanted_ ? begin() : void();
  }
  // A file that was cut off before its routes is still valid YAML.
  if (result.ok() && !is_explicit_ && !loaded.snapshot->options.has_routes_key && !in_force_->routes.empty())
    result.errors.push_back(file_.string() +
                            ": it has no \"routes\", so it may be cut off; to serve none, write routes: []");

  try {
    if (result.ok()) {
      // The old snapshot is held until every worker has released it, so that freeing it delays none of them.
      apply_(loaded.snapshot, result, [this, old = in_force_](const ReloadResult& applied) { end(applied); });
      in_force_ = loaded.snapshot;
      ++history_.generation;
    }
  } catch (const std::runtime_error& error) {
    result.errors.emplace_back(error.what());
  }
  watch_.follow(loaded.files, reading_began_);
  if (!result.ok()) end({result.errors, result.warnings, result.notes});
}

void Reloader::end(ReloadResult result) {
  result.generation = history_.generation;
  std::error_code ignored;
  result.file = std::filesystem::absolute(file_, ignored);
  ++(result.ok() ? history_.successes : history_.failures);
  history_.last = result;
  history_.last_at = wall_clock();
  if (result.ok()) log::info("reloaded as generation {}: {}", result.generation, summary(result));
  for (const std::string& error : result.errors)
    log::error("reload refused, generation {} stays: {}", result.generation, error);
  log_findings(result);
  for (const Gateway::OnReload& done : std::exchange(answering_, {})) done(result);
  loading_ = false;
  if (wanted_) begin();
}

}  // namespace tidegate::gateway

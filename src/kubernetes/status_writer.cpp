#include "status_writer.hpp"

#include <fmt/format.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/discovery/resource_watch.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::kubernetes {

namespace {

// So that a long queue of statuses that are right leaves the worker to its other jobs.
constexpr std::size_t checks_between_pauses = 200;
constexpr Duration retry_interval = 10s;

std::string event_name(const Object& object, const Status::Warning& warning) {
  constexpr std::size_t kept = 200;
  // A name's labels end in a letter or a digit.
  const std::string start = object.name.substr(0, object.name.find_last_not_of(".-", kept) + 1);
  return fmt::format("{}.{:016x}", start, hash64(warning.message, hash64(object.metadata("uid"))));
}

json::value event_of(const Object& object, const Status::Warning& warning) {
  const std::string now = timestamp_of(wall_clock());
  return json::object{{"apiVersion", "v1"},
                      {"kind", "Event"},
                      {"metadata", json::object{{"name", event_name(object, warning)}}},
                      {"involvedObject", json::object{{"apiVersion", info(object.kind).api_version},
                                                      {"kind", info(object.kind).name},
                                                      {"namespace", object.namespace_name},
                                                      {"name", object.name},
                                                      {"uid", object.metadata("uid")}}},
                      {"type", "Warning"},
                      {"reason", warning.reason},
                      {"message", warning.message},
                      {"source", json::object{{"component", "tidegate"}}},
                      {"firstTimestamp", now},
                      {"lastTimestamp", now},
                      {"count", 1}};
}

}  // namespace

StatusWriter::StatusWriter(discovery::QueryContext& context,
                           const std::shared_ptr<const discovery::KubernetesClient>& client,
                           gateway::ClusterOptions options, std::string identity, const Objects& objects)
    : options_(std::move(options)),
      objects_(objects),
      session_(context.resolver, client, discovery::QueryContext::reply_timeout),
      query_(context, "writing to kubernetes", ""),
      lease_(context, client, options_.lease, std::move(identity), [this] { check_all(); }) {}

void StatusWriter::set(std::shared_ptr<const Statuses> wanted) {
  const std::shared_ptr<const Statuses> old = std::exchange(wanted_, std::move(wanted));
  std::erase_if(events_, [&](const auto& entry) {
    const auto status = wanted_->find(entry.first);
    return status == wanted_->end() || status->second.warnings.empty();
  });
  if (!lease_.is_held()) return;
  for (const auto& [id, status] : *wanted_) {
    if (const auto before = old->find(id); before == old->end() || before->second != status)
      (old->empty() ? waiting_ : urgent_).insert(id);
  }
  start();
}

void StatusWriter::check(const ObjectId& id) {
  if (!lease_.is_held() || !wanted_->contains(id)) return;
  waiting_.insert(id);
  start();
}

void StatusWriter::check_all() {
  for (const auto& [id, status] : *wanted_) waiting_.insert(id);
  start();
}

void StatusWriter::retry_refused() {
  retry_timer_.clear();
  waiting_.merge(refused_);
  refused_.clear();
  start();
}

void StatusWriter::start() {
  if (!std::exchange(is_writing_, true)) task_.start(write_queued());
}

Task<> StatusWriter::write_queued() {
  for (std::size_t checked = 1; (!urgent_.empty() || !waiting_.empty()) && lease_.is_held(); ++checked) {
    const bool is_urgent = !urgent_.empty();
    const ObjectId id = *(is_urgent ? urgent_ : waiting_).begin();
    urgent_.erase(id);
    waiting_.erase(id);
    const auto object = objects_.find(id);
    const auto wanted = wanted_->find(id);
    // One that has changed since comes again, with its next translation.
    if (object == objects_.end() || wanted == wanted_->end() ||
        wanted->second.fingerprint != object->second->fingerprint)
      continue;
    Duration pause = checked % checks_between_pauses == 0 ? 1ms : 0ms;
    try {
      const Time began = Clock::now();
      const bool has_called = co_await write(object->second, wanted->second);
      // Thousands of statuses are due after an install, and must leave the server to its other clients.
      if (has_called && !is_urgent) pause = Clock::now() - began;
    } catch (const std::exception& error) {
      query_.fail(discovery::cause_of(error));
      waiting_.insert(id);
      pause = query_.backoff(error);
    }
    if (pause > 0ms) co_await net::sleep_for(pause);
  }
  urgent_.clear();
  waiting_.clear();
  is_writing_ = false;
}

Task<bool> StatusWriter::write(std::shared_ptr<const Object> object, Status wanted) {
  const KindInfo& kind = info(object->kind);
  json::object changes = status_changes(*object, wanted.members, options_, wall_clock());
  const bool has_changes = !changes.empty();
  if (has_changes) {
    json::value patch;
    // With the version, it cannot undo what another controller has just written.
    patch.emplace_object()["metadata"].emplace_object()["resourceVersion"] =
        object->metadata("resourceVersion");
    patch.get_object()["status"] = std::move(changes);
    const std::string path = fmt::format(
        "{}/{}/status", discovery::Collection::path_of(kind.api_version, object->namespace_name, kind.plural),
        object->name);
    co_await send(*object, "PATCH", path, std::move(patch));
  }
  TextSet names;
  for (const Status::Warning& warning : wanted.warnings) {
    const std::string& name = *names.insert(event_name(*object, warning)).first;
    if (events_[*object].contains(name)) continue;
    const std::string path = discovery::Collection::path_of("v1", object->namespace_name, "events");
    co_await send(*object, "POST", path, event_of(*object, warning));
  }
  if (!names.empty() && !refused_.contains(*object)) events_[*object] = std::move(names);
  co_return has_changes;
}

Task<> StatusWriter::send(const Object& about, std::string method, std::string path, json::value body) {
  const bool is_event = method == "POST";
  const ApiSession::Reply reply = co_await session_.call(std::move(method), std::move(path), std::move(body));
  const int status = reply.status;
  if (status == 401 || status == 429) throw reply.refusal();
  // A right may be missing or a webhook down, for one kind alone. A namespace that is going forbids Events.
  if (status >= 500 || (status == 403 && !is_event)) {
    query_.fail(reply.refusal().what());
    refused_.insert(about);
    if (!retry_timer_.is_set()) retry_timer_.set_after(retry_interval);
    co_return;
  }
  if (refused_.empty()) query_.succeed();
  // After a 404 or a 409, the watch brings what happened.
  if (!reply.is_ok() && status != 404 && status != 409 && refusals_.allows(Clock::now()))
    log::warn("kubernetes: cannot report on {}: {}", about.title(), reply.refusal().what());
}

}  // namespace tidegate::kubernetes

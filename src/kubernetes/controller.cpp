#include "tidegate/kubernetes/controller.hpp"

#include <algorithm>

#include "cluster_watch.hpp"
#include "status_writer.hpp"
#include "tidegate/base/events.hpp"
#include "tidegate/kubernetes/translate.hpp"
#include "tidegate/net/socket.hpp"

namespace tidegate::kubernetes {

namespace {

// Objects that are applied together are mostly served together.
constexpr Duration settling_time = 10ms;
constexpr Duration bind_retry_interval = 5s;

bool matters_only_if_referred_to(Kind kind) {
  return kind == Kind::name_space || kind == Kind::service || kind == Kind::config_map ||
         kind == Kind::secret;
}

class Controller final : public gateway::Cluster {
 public:
  Controller(discovery::Sources& sources, std::function<void()> on_change)
      : sources_(sources), on_change_(std::move(on_change)) {}

  void configure(const gateway::ClusterOptions& options, const server::BindFailures& failures) override {
    if (std::exchange(failures_, failures) != failures) {
      has_stale_statuses_ = true;
      request_join();
    }
    if (!failures_.empty() && !bind_timer_.is_set()) bind_timer_.set_after(bind_retry_interval);
    if (config::to_json(std::exchange(options_, options)) != config::to_json(options)) writer_.reset();
    const ClusterWatch* latest = next_watch_ ? next_watch_.get() : watch_.get();
    if (latest == nullptr || !latest->fits(sources_, options))
      next_watch_ = std::make_unique<ClusterWatch>(
          sources_, options, std::bind_front(&Controller::note_change, this), check_watches_);
  }

  Join prepare_join() override {
    if (watch_ && watch_->has_current_policies()) view_ = std::make_shared<Objects>(watch_->objects());
    if (watch_ && !watch_->has_current_policies()) is_join_deferred_ = true;
    if (!view_) return nullptr;
    is_joining_ = true;
    has_stale_statuses_ = false;
    const auto take = lifetime_.guard([this](const std::shared_ptr<Translation>& translation, Duration took) {
      take_applied(*translation, took);
    });
    return [objects = view_, failures = failures_, take](
               const std::shared_ptr<const gateway::Snapshot>& of_files, const gateway::Snapshot* previous) {
      const Time began = Clock::now();
      const auto translation =
          std::make_shared<Translation>(translate(of_files, *objects, failures, previous));
      return Joined{std::move(translation->config),
                    [take, translation, took = Clock::now() - began] { take(translation, took); }};
    };
  }

  bool is_ready() const override { return statuses_ != nullptr; }

  Report report() const override {
    Report report{.is_leader = writer_ && writer_->lease().is_held(),
                  .objects = watch_ ? watch_->objects().size() : 0};
    report.error = (next_watch_ ? next_watch_ : watch_)->error();
    report.is_synced = is_ready() && !next_watch_ && report.error.empty();
    if (report.error.empty() && writer_)
      report.error = writer_->lease().error().empty() ? writer_->error() : writer_->lease().error();
    if (!statuses_) return report;
    for (const auto& [id, status] : *statuses_) {
      if (!status.fault.empty() && ++report.faulty <= Report::max_faults)
        report.faults.emplace_back(id.title(), status.fault);
    }
    return report;
  }

  void resign(std::function<void()> done) override {
    has_resigned_ = true;
    writer_ ? writer_->lease().release(std::move(done)) : done();
  }

 private:
  /// The view that is served stays until the next one is whole.
  void check_watches() {
    if (watch_ && watch_->has_current_policies() && std::exchange(is_join_deferred_, false)) request_join();
    if (!next_watch_ || !next_watch_->is_whole() || has_resigned_) return;
    writer_.reset();
    watch_ = std::move(next_watch_);
    request_join();
  }

  void note_change(const Object* before, const Object* after) {
    if (!watch_) return;
    const ObjectId& id = after != nullptr ? *after : *before;
    if (before != nullptr && after != nullptr && before->fingerprint == after->fingerprint) {
      if (writer_) writer_->check(id);
    } else if (is_joining_ || !matters_only_if_referred_to(id.kind) || consulted_.contains(id)) {
      request_join();
    }
  }

  void request_join() {
    if (watch_ && !watch_->has_current_policies()) {
      is_join_deferred_ = true;
      return;
    }
    if (!join_timer_.is_set()) join_timer_.set(std::max(net::now() + settling_time, next_join_at_));
  }

  void take_applied(Translation& translation, Duration took) {
    is_joining_ = false;
    // A cluster that never rests leaves some of a core to the requests.
    next_join_at_ = net::now() + took / 2;
    consulted_ = std::move(translation.consulted);
    const std::shared_ptr<const Statuses> old =
        std::exchange(statuses_, std::make_shared<Statuses>(std::move(translation.statuses)));
    log_faults(old.get());
    if (!old)
      events::info(events::Kind::discovery,
                   "kubernetes: serving the first view of the cluster, of {} objects",
                   watch_->objects().size());
    if (has_resigned_ || has_stale_statuses_ || next_watch_) return;
    if (!writer_)
      writer_ = std::make_unique<StatusWriter>(sources_.context(), sources_.kubernetes_client(), options_,
                                               identity_, watch_->objects());
    writer_->set(statuses_);
  }

  void log_faults(const Statuses* old) const {
    constexpr int most_at_once = 10;
    int logged = 0;
    for (const auto& [id, status] : *statuses_) {
      if (status.fault.empty() || (old != nullptr && old->contains(id) && old->at(id).fault == status.fault))
        continue;
      if (++logged <= most_at_once) log::warn("kubernetes: {}: {}", id.title(), status.fault);
    }
  }

  void try_ports() {
    bind_timer_.clear();
    for (const auto& [address, cause] : failures_) {
      try {
        net::listen_on(server::ListenAddress::parse(address));
        request_join();
      } catch (const std::runtime_error&) {
        bind_timer_.set_after(bind_retry_interval);
      }
    }
  }

  discovery::Sources& sources_;
  const std::function<void()> on_change_;
  gateway::ClusterOptions options_;
  server::BindFailures failures_;
  net::Callback check_watches_{[this] { check_watches(); }};
  net::Callback join_{[this] {
    join_timer_.clear();
    on_change_();
  }};
  net::Callback try_ports_{[this] { try_ports(); }};
  net::Timer join_timer_{join_};
  net::Timer bind_timer_{try_ports_};
  Time next_join_at_{};
  /// Null until there is a whole view.
  std::unique_ptr<ClusterWatch> watch_;
  std::unique_ptr<ClusterWatch> next_watch_;
  /// What the last join was made of.
  std::shared_ptr<const Objects> view_;
  /// It stays when the settings change, so that the replica need not wait for its own Lease.
  const std::string identity_ = Lease::new_identity();
  std::unique_ptr<StatusWriter> writer_;
  /// Of the config in force.
  std::shared_ptr<const Statuses> statuses_;
  std::set<ObjectId> consulted_;
  bool is_joining_ = false;
  bool is_join_deferred_ = false;
  /// They were made before it was known which ports can be bound.
  bool has_stale_statuses_ = false;
  bool has_resigned_ = false;
  net::Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<gateway::Cluster> make_controller(discovery::Sources& sources,
                                                  std::function<void()> on_change) {
  return std::make_unique<Controller>(sources, std::move(on_change));
}

}  // namespace tidegate::kubernetes

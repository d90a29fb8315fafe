#pragma once

#include "tidegate/gateway/gateway.hpp"
#include "tidegate/net/blocking_pool.hpp"
#include "tidegate/net/file_watch.hpp"
#include "tidegate/net/lifetime.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::gateway {

/// Reads the config when asked to and when one of its files changes, one reload at a time and off the worker.
class Reloader {
 public:
  /// Puts a config in force and then hands the result to `done`, or throws std::runtime_error to refuse it.
  using Apply =
      std::function<void(const std::shared_ptr<const Snapshot>&, ReloadResult, Gateway::OnReload done)>;

  Reloader(std::filesystem::path file, Apply apply, std::function<Cluster::Join()> prepare_join)
      : file_(std::move(file)), apply_(std::move(apply)), prepare_join_(std::move(prepare_join)) {}

  /// Reads the first config and gives it to `start`. Throws std::runtime_error, with a line for each cause.
  void load_first(const std::function<void(const std::shared_ptr<const Snapshot>&)>& start);
  void reload(Gateway::OnReload done);
  /// Joins the cluster's objects to the files as they were last read.
  void join_again();

  const Snapshot& in_force() const { return *in_force_; }
  std::shared_ptr<const Snapshot> share_in_force() const { return in_force_; }
  const std::filesystem::path& file() const { return file_; }
  const Gateway::History& history() const { return history_; }

 private:
  void request();
  void begin_next();
  void begin();
  void take(const Loaded& loaded, const Cluster::Joined& joined, ReloadResult result);
  void begin_join();
  void take_joined(const Cluster::Joined& joined, const std::string& error);
  /// Throws as `apply_` does.
  void put_in_force(const Cluster::Joined& joined, const ReloadResult& result, Gateway::OnReload done);
  std::shared_ptr<const Snapshot> of_files() const {
    return in_force_->of_files ? in_force_->of_files : in_force_;
  }
  void end(ReloadResult result);

  const std::filesystem::path file_;
  const Apply apply_;
  const std::function<Cluster::Join()> prepare_join_;
  std::shared_ptr<const Snapshot> in_force_;
  Gateway::History history_;
  /// It runs even without watch_config, to keep other reloads from reading half a file.
  net::FileWatch watch_{[this] {
    if (in_force_ && in_force_->options.server.watch_config) request();
  }};
  Micros reading_began_ = wall_clock();
  net::BlockingPool loader_{"config", 1, 2};
  bool loading_ = false;
  bool wanted_ = false;
  bool is_join_wanted_ = false;
  /// For after a join that failed.
  net::Callback join_again_{[this] { join_again(); }};
  net::Timer next_join_{join_again_};
  /// Whether a person or a program, and not just the watch, asked for the next reload, and for this one.
  bool next_is_explicit_ = false;
  bool is_explicit_ = false;
  /// Those who asked before the reload that is under way began, and since.
  std::vector<Gateway::OnReload> answering_;
  std::vector<Gateway::OnReload> waiting_;
  net::Lifetime lifetime_;
};

}  // namespace tidegate::gateway

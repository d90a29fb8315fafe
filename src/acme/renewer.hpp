#pragma once

#include "authority.hpp"
#include "tidegate/acme/manager.hpp"
#include "tidegate/acme/schedule.hpp"
#include "tidegate/net/task_handle.hpp"
#include "wakeup.hpp"

namespace tidegate::acme {

/// What the names of one config share.
struct Context {
  std::unique_ptr<Storage> storage;
  std::unique_ptr<Authority> authority;
  std::string directory;
  std::vector<ChallengeType> challenges;
  /// For Schedule.
  std::string settings;
  bool may_order = false;
  /// Makes the listeners answer the challenges of all locks.
  std::function<void()> publish_answers;
};

/// Loads, orders, stores and serves the certificates of one name.
class Renewer {
 public:
  static constexpr std::size_t max_at_work = 16;

  Renewer(std::string name, net::IssuedCertificates& served) : name_(std::move(name)), served_(served) {}

  /// The context must last until the next `stop`.
  void start(Context& context);
  void stop() { task_.abandon(); }
  /// Has it look at the storage and the time now.
  void wake() { wakeup_.signal(); }

  bool has_loaded() const { return has_loaded_; }
  bool is_ordering() const { return is_ordering_; }
  NameReport report() const;
  std::optional<Manager::Saved> save() const;
  /// Serves it, unless it has a better one.
  void offer(Certificate certificate, const std::string& directory);

 private:
  Task<> run();
  /// Takes what is newer in the storage, and stores what is newer here. Returns whether it could read.
  Task<bool> synchronize();
  void take_certificate(const std::string& stored);
  void take_schedule(const std::string& stored);
  Task<> work_if_free();
  Task<> ask_advice();
  Task<> order(std::shared_ptr<Lock> lock);
  Task<> present(std::shared_ptr<Lock> lock, Challenge challenge) const;
  void note_storage(std::string error);

  /// Null unless it has one from this authority.
  const Certificate* current() const;
  Micros next_work() const;
  /// Whether to order even while the storage cannot say that no other gateway does.
  bool is_urgent() const;

  const std::string name_;
  net::IssuedCertificates& served_;
  Context* context_ = nullptr;
  std::optional<Certificate> certificate_;
  /// Where that came from.
  std::string directory_;
  Schedule schedule_;
  bool has_loaded_ = false;
  bool is_ordering_ = false;
  /// Whether it has placed an order under this context.
  bool has_tried_ = false;
  bool has_unsaved_certificate_ = false;
  bool has_unsaved_schedule_ = false;
  std::string storage_error_;
  /// A hash of the damaged text that was last reported.
  std::uint64_t reported_damage_ = 0;
  std::uint64_t issued_ = 0;
  std::uint64_t failed_ = 0;
  Wakeup wakeup_;
  net::TaskHandle task_;
};

}  // namespace tidegate::acme

#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "shared_by_name.hpp"
#include "tidegate/discovery/saved_answer.hpp"
#include "tidegate/net/blocking_pool.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::discovery {

/// Keeps the last answers of the sources that are in use, in a file that is replaced whole.
class StateFile final : net::Job {
 public:
  /// Empty for none. Only the first call reads the file, since later the gateway knows better.
  void set_path(const std::filesystem::path& path);
  /// It is written for as long as someone holds it. It starts with what the file had.
  std::shared_ptr<SavedAnswer> entry(const std::string& key);
  /// Some entry has changed.
  void save_soon();
  /// Writes what is unsaved, and waits for that.
  void flush();

 private:
  using Entries = std::map<std::string, SavedAnswer>;
  struct Writer;

  void run() override;
  bool has_unsaved() const;
  std::function<void()> prepare_write();

  std::optional<std::filesystem::path> path_;
  /// Those of the file that nobody has asked for.
  Entries loaded_;
  Time loaded_until_;
  SharedByName<SavedAnswer> entries_;
  /// Counts the changes.
  std::uint64_t version_ = 0;
  std::shared_ptr<Writer> writer_;
  net::BlockingPool thread_{"state-file", 1, 1};
  net::Timer timer_{*this};
};

}  // namespace tidegate::discovery

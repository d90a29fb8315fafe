#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "tidegate/base/descriptor.hpp"
#include "tidegate/net/timer.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::gateway {

/// Reports when a config's files have changed and are completely written.
class ConfigWatch final : net::Job, net::Watcher {
 public:
  explicit ConfigWatch(std::function<void()> on_change);
  ~ConfigWatch() override;

  /// Files that are new to it count as unchanged, unless they changed after their reading began.
  void follow(const std::vector<std::filesystem::path>& files, Micros reading_began);
  /// Takes all files as they are now for unchanged. It is called just before they are read.
  void mark();

  /// A file that has been written to and not yet closed.
  std::optional<std::filesystem::path> being_written();

 private:
  /// Device, inode, size and times.
  using Stamp = std::array<std::int64_t, 5>;
  /// A watch descriptor, and a name in it if it is a directory's.
  using WatchKey = std::pair<int, std::string>;

  static Stamp stamp_of(const std::filesystem::path& file);
  void notify(std::uint32_t /*events*/) override { wake(); }
  void run() override;
  bool changed();
  void read_events();
  void place_watches();

  std::function<void()> on_change_;
  Descriptor inotify_;
  std::map<std::filesystem::path, Stamp> files_;
  std::map<WatchKey, std::filesystem::path> watches_;
  /// Each with its inode, since a file that is replaced is no longer the one being written.
  std::map<std::filesystem::path, std::int64_t> open_for_writing_;
  bool rewritten_ = false;
  Time empty_since_ = never;
  Time next_look_ = never;
  net::Timer timer_{*this};
};

}  // namespace tidegate::gateway

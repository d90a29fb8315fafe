#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "tidegate/base/descriptor.hpp"
#include "tidegate/config/reader.hpp"
#include "tidegate/net/timer.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::net {

/// Reports when files have changed and are completely written.
class FileWatch final : Job, Watcher {
 public:
  using OnFileChange = std::function<void(const std::filesystem::path&)>;

  /// For files that are read together, as a config's are.
  explicit FileWatch(std::function<void()> on_change) : FileWatch(std::move(on_change), {}) {}
  /// For files that each stand alone, so that none waits for another. It also reports one that
  /// `is_being_written`.
  explicit FileWatch(OnFileChange on_file_change) : FileWatch({}, std::move(on_file_change)) {}
  ~FileWatch() override;

  /// Files that are new to it count as unchanged, unless they changed after their reading began.
  void follow(const config::Inputs& inputs, Micros reading_began);
  /// Takes all files as they are now for unchanged. It is called just before they are read.
  void mark();

  /// A file that has been written to and not yet closed.
  std::optional<std::filesystem::path> being_written();
  bool is_being_written(const std::filesystem::path& file);

 private:
  /// Device, inode, size and times.
  using Stamp = std::array<std::int64_t, 5>;
  /// A watch descriptor, and a name in it if it is a directory's.
  using WatchKey = std::pair<int, std::string>;

  FileWatch(std::function<void()> on_change, OnFileChange on_file_change);

  static Stamp stamp_of(const std::filesystem::path& file);
  void notify(std::uint32_t /*events*/) override { wake(); }
  void run() override;
  bool changed();
  void report_each();
  /// Starts to follow the files that the globs have come to match.
  void expand_globs();
  /// How long a file that is missing or empty is taken to be in the middle of being saved.
  Duration patience() const;
  void read_events();
  void place_watches();

  std::function<void()> on_change_;
  OnFileChange on_file_change_;
  Descriptor inotify_;
  std::map<std::filesystem::path, Stamp> files_;
  std::vector<config::Glob> globs_;
  /// The files that a glob has matched, which may go as well as come.
  std::set<std::filesystem::path> matches_;
  std::set<std::filesystem::path> glob_folders_;
  /// Why the globs could not be expanded, or empty text.
  std::string glob_fault_;
  std::map<WatchKey, std::filesystem::path> watches_;
  /// The globs' folders, by watch descriptor.
  std::map<int, std::filesystem::path> folder_watches_;
  /// Each with its inode, since a file that is replaced is no longer the one being written.
  std::map<std::filesystem::path, std::int64_t> open_for_writing_;
  /// Those that may have changed though their stamps have not, since a file's times are coarse.
  std::set<std::filesystem::path> rewritten_;
  bool has_new_glob_fault_ = false;
  Time empty_since_ = never;
  Time next_look_ = never;
  Timer timer_{*this};
};

}  // namespace tidegate::net

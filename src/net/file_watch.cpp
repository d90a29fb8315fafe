#include "tidegate/net/file_watch.hpp"

#include <algorithm>
#include <csignal>

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "tidegate/base/log.hpp"
#include "tidegate/base/text.hpp"

namespace tidegate::net {

namespace fs = std::filesystem;

namespace {

// Lets a certificate and its key, or an editor's several steps, arrive as one change.
constexpr Duration settle_time = 50ms;
constexpr Duration lone_settle_time = 10ms;
// For file systems that send no events.
constexpr Duration poll_interval = 1s;
// A file that is missing or empty is likely being saved, and is reported only if it stays so.
constexpr Duration max_empty_time = 5s;
// One that a glob matched is more likely removed, if it outlasts an editor's or a checkout's rename.
constexpr Duration max_gone_time = 500ms;
constexpr std::size_t inode = 1;
constexpr std::size_t size = 2;
constexpr std::size_t changed_at = 4;

/// Whether any process has the file open for writing. Only its owner, or root, can find that out.
std::optional<bool> has_writer(const fs::path& file) {
  const Descriptor probe(::open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  // A writer that comes during the lease raises a signal, and this one is ignored.
  if (::fcntl(probe.get(), F_SETSIG, SIGURG) != 0) return std::nullopt;
  if (::fcntl(probe.get(), F_SETLEASE, F_RDLCK) == 0) return false;
  return errno == EAGAIN ? std::optional(true) : std::nullopt;
}

}  // namespace

FileWatch::FileWatch(std::function<void()> on_change, OnFileChange on_file_change)
    : on_change_(std::move(on_change)),
      on_file_change_(std::move(on_file_change)),
      inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (!Worker::current().watch(inotify_.get(), EPOLLIN, *this))
    log::warn("inotify is not available, so files are checked once a second");
  timer_.set(next_look_ = now() + poll_interval);
}

FileWatch::~FileWatch() {
  Worker::unwatch(inotify_.get());
}

FileWatch::Stamp FileWatch::stamp_of(const fs::path& file) {
  struct stat status {};
  // A pipe cannot be read twice.
  if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const auto nanos = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino), status.st_size,
          nanos(status.st_mtim), nanos(status.st_ctim)};
}

void FileWatch::follow(const config::Inputs& inputs, Micros reading_began) {
  const auto before = std::exchange(files_, {});
  for (const fs::path& file : inputs.files) {
    const Stamp& stamp = files_[file] = before.contains(file) ? before.at(file) : stamp_of(file);
    if (!before.contains(file) && stamp[changed_at] / 1000 > reading_began) rewritten_.insert(file);
  }
  globs_ = inputs.globs;
  matches_.clear();
  expand_globs();
  place_watches();
}

void FileWatch::expand_globs() {
  std::set<fs::path> folders;
  std::string fault;
  for (const config::Glob& glob : globs_) {
    try {
      const config::Glob::Matches found = glob.expand();
      folders.insert(found.folders.begin(), found.folders.end());
      matches_.insert(found.files.begin(), found.files.end());
      for (const fs::path& file : found.files) {
        // It may have been opened before its folder was watched.
        if (files_.try_emplace(file).second && has_writer(file).value_or(false))
          open_for_writing_[file] = stamp_of(file)[inode];
      }
    } catch (const config::Invalid& invalid) {
      fault = invalid.what();
    }
  }
  has_new_glob_fault_ |= std::exchange(glob_fault_, fault) != fault;
  if (std::exchange(glob_folders_, folders) != folders) place_watches();
}

void FileWatch::mark() {
  read_events();
  for (auto& [file, stamp] : files_) stamp = stamp_of(file);
  rewritten_.clear();
  has_new_glob_fault_ = false;
  empty_since_ = never;
}

bool FileWatch::changed() {
  read_events();
  expand_globs();
  return !rewritten_.empty() || has_new_glob_fault_ ||
         std::ranges::any_of(files_, [](const auto& entry) { return stamp_of(entry.first) != entry.second; });
}

std::optional<fs::path> FileWatch::being_written() {
  read_events();
  expand_globs();
  std::erase_if(open_for_writing_, [&](const auto& entry) {
    const Stamp stamp = stamp_of(entry.first);
    if (!files_.contains(entry.first) || stamp[inode] != entry.second) return true;
    // Setting a file's time looks like a write, and no close follows.
    const bool only_touched = stamp[size] == files_.at(entry.first)[size] &&
                              wall_clock() - stamp[changed_at] / 1000 > to_micros(max_empty_time);
    return !has_writer(entry.first).value_or(!only_touched);
  });
  return open_for_writing_.empty() ? std::nullopt : std::optional(open_for_writing_.begin()->first);
}

bool FileWatch::is_being_written(const fs::path& file) {
  // It may have been opened before it was watched.
  if (const std::optional<bool> is_open = has_writer(file)) return *is_open;
  return being_written() && open_for_writing_.contains(file);
}

void FileWatch::report_each() {
  std::set<fs::path> changed = std::exchange(rewritten_, {});
  bool has_any_appeared = false;
  for (auto& [file, before] : files_) {
    const Stamp stamp = stamp_of(file);
    has_any_appeared |= before == Stamp{} && stamp != before;
    if (std::exchange(before, stamp) != stamp) changed.insert(file);
  }
  // Its folder may be new too.
  if (has_any_appeared) place_watches();
  for (const fs::path& file : changed) on_file_change_(file);
}

void FileWatch::place_watches() {
  constexpr std::uint32_t events = IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_DELETE;
  const auto before = std::exchange(watches_, {});
  std::set<int> in_use;
  for (const auto& [file, stamp] : files_) {
    std::error_code error;
    // The file itself is watched too, since one that is mounted on its own raises no event on its directory.
    const fs::path written = fs::absolute(file, error);
    const fs::path real = fs::weakly_canonical(written, error);
    for (const auto& [watched, name] : {std::pair(written.parent_path(), written.filename()),
                                        {real.parent_path(), real.filename()},
                                        {real, ""}}) {
      const int watch = ::inotify_add_watch(inotify_.get(), watched.c_str(), events);
      watches_[{watch, name}] = file;
      in_use.insert(watch);
    }
  }
  const auto folders_before = std::exchange(folder_watches_, {});
  for (const fs::path& folder : glob_folders_) {
    const int watch = ::inotify_add_watch(inotify_.get(), (folder / ".").c_str(), events);
    folder_watches_[watch] = folder;
    in_use.insert(watch);
  }
  for (const auto& [spot, file] : before) {
    if (!in_use.contains(spot.first)) ::inotify_rm_watch(inotify_.get(), spot.first);
  }
  for (const auto& [watch, folder] : folders_before) {
    if (!in_use.contains(watch)) ::inotify_rm_watch(inotify_.get(), watch);
  }
}

void FileWatch::read_events() {
  alignas(inotify_event) std::array<char, 4096> buffer{};
  bool any = false;
  for (ssize_t count = 0; (count = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + count;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(at);
      at += sizeof event + event.len;
      if ((event.mask & IN_Q_OVERFLOW) != 0) open_for_writing_.clear();
      const auto spot = watches_.find({event.wd, event.len > 0 ? event.name : ""});
      // A rename of another name may be the swap of a link that leads to the file.
      any |= spot != watches_.end() || (event.mask & IN_MOVED_TO) != 0;
      if (spot == watches_.end()) {
        const auto folder = folder_watches_.find(event.wd);
        if (folder == folder_watches_.end() || event.len == 0) continue;
        // It may be a new match. A log beside the config is written all the time, so a write alone starts no
        // look.
        const fs::path file = folder->second / event.name;
        if ((event.mask & IN_MODIFY) == 0) {
          open_for_writing_.erase(file);
          any = true;
        } else if (!open_for_writing_.contains(file)) {
          open_for_writing_[file] = stamp_of(file)[inode];
        }
        continue;
      }
      if ((event.mask & IN_MODIFY) != 0) open_for_writing_[spot->second] = stamp_of(spot->second)[inode];
      if ((event.mask & (IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE)) != 0 &&
          open_for_writing_.erase(spot->second) > 0)
        rewritten_.insert(spot->second);
    }
  }
  if (any)
    timer_.set(next_look_ = std::min(next_look_, now() + (on_file_change_ ? lone_settle_time : settle_time)));
}

void FileWatch::run() {
  read_events();
  if (!timer_.expired()) return;
  timer_.set(next_look_ = now() + poll_interval);
  if (on_file_change_) return report_each();
  if (!changed() || being_written()) return;
  const Duration wait = patience();
  empty_since_ = wait > 0s ? std::min(empty_since_, now()) : never;
  if (wait == 0s || now() - empty_since_ >= wait) return on_change_();
  timer_.set(next_look_ = std::min(next_look_, empty_since_ + wait));
}

Duration FileWatch::patience() const {
  Duration longest{};
  for (const auto& [file, before] : files_) {
    const Stamp stamp = stamp_of(file);
    if (before[size] != 0 && stamp[size] == 0)
      longest =
          std::max(longest, stamp == Stamp{} && matches_.contains(file) ? max_gone_time : max_empty_time);
  }
  return longest;
}

}  // namespace tidegate::net

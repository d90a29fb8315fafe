#include "config_watch.hpp"

#include <algorithm>
#include <csignal>

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "tidegate/base/log.hpp"
#include "tidegate/base/text.hpp"

namespace tidegate::gateway {

namespace fs = std::filesystem;

namespace {

// Lets a certificate and its key, or an editor's several steps, arrive as one change.
constexpr Duration settle_time = 50ms;
// For file systems that send no events.
constexpr Duration poll_interval = 1s;
// A file that is missing or empty is likely being saved, and is reported only if it stays so.
constexpr Duration max_empty_time = 5s;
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

ConfigWatch::ConfigWatch(std::function<void()> on_change)
    : on_change_(std::move(on_change)), inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (!net::Worker::current().watch(inotify_.get(), EPOLLIN, *this))
    log::warn("inotify is not available, so config files are checked once a second");
  timer_.set(next_look_ = net::now() + poll_interval);
}

ConfigWatch::~ConfigWatch() {
  net::Worker::unwatch(inotify_.get());
}

ConfigWatch::Stamp ConfigWatch::stamp_of(const fs::path& file) {
  struct stat status {};
  // A pipe cannot be read twice.
  if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const auto nanos = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino), status.st_size,
          nanos(status.st_mtim), nanos(status.st_ctim)};
}

void ConfigWatch::follow(const std::vector<fs::path>& files, Micros reading_began) {
  const auto before = std::exchange(files_, {});
  for (const fs::path& file : files) {
    const Stamp& stamp = files_[file] = before.contains(file) ? before.at(file) : stamp_of(file);
    rewritten_ |= !before.contains(file) && stamp[changed_at] / 1000 > reading_began;
  }
  place_watches();
}

void ConfigWatch::mark() {
  read_events();
  for (auto& [file, stamp] : files_) stamp = stamp_of(file);
  rewritten_ = false;
  empty_since_ = never;
}

bool ConfigWatch::changed() {
  read_events();
  return rewritten_ ||
         std::ranges::any_of(files_, [](const auto& entry) { return stamp_of(entry.first) != entry.second; });
}

std::optional<fs::path> ConfigWatch::being_written() {
  read_events();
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

void ConfigWatch::place_watches() {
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
  for (const auto& [spot, file] : before) {
    if (!in_use.contains(spot.first)) ::inotify_rm_watch(inotify_.get(), spot.first);
  }
}

void ConfigWatch::read_events() {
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
      if (spot == watches_.end()) continue;
      if ((event.mask & IN_MODIFY) != 0) open_for_writing_[spot->second] = stamp_of(spot->second)[inode];
      if ((event.mask & (IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE)) != 0)
        rewritten_ |= open_for_writing_.erase(spot->second) > 0;
    }
  }
  if (any) timer_.set(next_look_ = std::min(next_look_, net::now() + settle_time));
}

void ConfigWatch::run() {
  read_events();
  if (!timer_.expired()) return;
  timer_.set(next_look_ = net::now() + poll_interval);
  if (!changed() || being_written()) return;
  const bool is_empty = std::ranges::any_of(
      files_, [](const auto& entry) { return entry.second[size] != 0 && stamp_of(entry.first)[size] == 0; });
  empty_since_ = is_empty ? std::min(empty_since_, net::now()) : never;
  if (!is_empty || net::now() - empty_since_ >= max_empty_time) on_change_();
}

}  // namespace tidegate::gateway

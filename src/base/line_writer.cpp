#include "tidegate/base/line_writer.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>

#include <poll.h>
#include <pthread.h>

#include "tidegate/base/text.hpp"
#include "tidegate/base/time.hpp"

namespace tidegate {

struct LineWriter::Queue {
  struct Batch {
    std::shared_ptr<Descriptor> file;
    std::string lines;
  };

  void drop(std::string_view lines, std::string_view cause) {
    if (on_drop) on_drop(cause);
    dropped += static_cast<std::uint64_t>(std::ranges::count(lines, '\n'));
  }

  void run() {
    // A closed pipe must drop lines, and not kill the process.
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return closing || !batches.empty(); });
      if (batches.empty()) return;
      Batch batch = std::move(batches.front());
      batches.pop_front();
      lock.unlock();
      const std::size_t size = batch.lines.size();
      write_out(batch);
      lock.lock();
      bytes -= size;
      if (bytes == 0) changed.notify_all();
    }
  }

  void write_out(const Batch& batch) {
    const int fd = batch.file->get();
    // After a full disk cut a line short, the next one must not be glued to it.
    if (mid_line && ::write(fd, "\n", 1) == 1) mid_line = false;
    std::string_view rest = batch.lines;
    while (!rest.empty()) {
      const ssize_t written = ::write(fd, rest.data(), rest.size());
      if (written > 0) {
        mid_line = rest[static_cast<std::size_t>(written) - 1] != '\n';
        rest.remove_prefix(static_cast<std::size_t>(written));
      } else if (errno == EAGAIN) {
        pollfd writable{fd, POLLOUT, 0};
        ::poll(&writable, 1, -1);
      } else if (errno != EINTR) {
        return drop(rest, errno_text(errno));
      }
    }
  }

  OnDrop on_drop;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Batch> batches;
  std::shared_ptr<Descriptor> file = std::make_shared<Descriptor>();
  std::size_t bytes = 0;
  bool closing = false;
  bool mid_line = false;
  std::atomic<std::uint64_t> dropped = 0;
};

LineWriter::LineWriter(const char* thread_name, OnDrop on_drop)
    : queue_(new Queue{std::move(on_drop)}), thread_([queue = queue_] { queue->run(); }) {
  pthread_setname_np(thread_.native_handle(), thread_name);
}

LineWriter::~LineWriter() {
  const bool written = flush();
  {
    const std::lock_guard lock(queue_->mutex);
    queue_->closing = true;
  }
  queue_->changed.notify_all();
  if (written) {
    thread_.join();
  } else {
    thread_.detach();  // Its reader has stalled, which must not delay the exit.
  }
}

void LineWriter::redirect(Descriptor file) {
  auto next = std::make_shared<Descriptor>(std::move(file));
  const std::lock_guard lock(queue_->mutex);
  queue_->file.swap(next);
}

void LineWriter::write(std::string lines) {
  std::unique_lock lock(queue_->mutex);
  if (queue_->bytes + lines.size() > max_queued_bytes) {
    lock.unlock();
    return queue_->drop(lines, "its reader or its disk is too slow");
  }
  queue_->bytes += lines.size();
  queue_->batches.push_back({queue_->file, std::move(lines)});
  lock.unlock();
  queue_->changed.notify_all();
}

bool LineWriter::flush() {
  std::unique_lock lock(queue_->mutex);
  return queue_->changed.wait_for(lock, 1s, [&] { return queue_->bytes == 0; });
}

std::uint64_t LineWriter::dropped() const {
  return queue_->dropped;
}

}  // namespace tidegate

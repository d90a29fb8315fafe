#include "tidegate/net/worker.hpp"

#include <array>
#include <csignal>
#include <future>

#include <boost/asio/post.hpp>
#include <sys/epoll.h>

#include "asio_reactor.hpp"
#include "worker_executor.hpp"

namespace tidegate::net {

namespace {

int milliseconds_until(Time deadline) {
  const Duration wait = std::clamp<Duration>(deadline - now(), 0s, 1h);
  return deadline == never ? -1
                           : static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count());
}

}  // namespace

void Job::wake() {
  if (!Link<Job>::is_linked()) Worker::current().ready_.push_back(*this);
}

void Job::wake_next_turn() {
  cancel_wake();
  Worker::current().next_turn_.push_back(*this);
}

Worker::Worker(std::string thread_name) : epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!control(EPOLL_CTL_ADD, mailbox_->wakeup_.get(), EPOLLIN | EPOLLET, nullptr))
    throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  thread_ = std::thread([this] {
    // splice has no flag against SIGPIPE.
    sigset_t broken_pipe;
    ::sigemptyset(&broken_pipe);
    ::sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    current_ = this;
    Mailbox::current_ = mailbox_.get();
    cached_now = Clock::now();
    // Asio recycles coroutine frames only on a thread that is inside some io_context.
    boost::asio::io_context frame_cache;
    boost::asio::post(frame_cache, [this] { run(); });
    frame_cache.run();
  });
  constexpr std::size_t longest_name = 15;
  thread_name.resize(std::min(thread_name.size(), longest_name));
  ::pthread_setname_np(thread_.native_handle(), thread_name.c_str());
}

Worker::~Worker() {
  post([this] {
    mailbox_->close();
    stopping_ = true;
  });
  thread_.join();
}

boost::asio::any_io_executor Worker::executor() const {
  return WorkerExecutor(std::make_shared<WorkerExecutor::Scope>(WorkerExecutor::Scope{mailbox_}));
}

void Worker::call(const std::function<void()>& function) {
  // Not in the future, which the worker may be the last to let go of: ThreadSanitizer would report that.
  std::exception_ptr thrown;
  auto task = std::make_shared<std::packaged_task<void()>>([&] {
    try {
      function();
    } catch (...) {
      thrown = std::current_exception();
    }
  });
  std::future<void> done = task->get_future();
  post([task = std::move(task)] { (*task)(); });
  done.get();
  if (thrown) std::rethrow_exception(thrown);
}

void Worker::run() {
  while (!stopping_) {
    wait(mailbox_->has_mail() || !next_turn_.empty() ? 0 : milliseconds_until(timers_.next()));
    timers_.fire_due();
    ready_.splice(ready_.end(), next_turn_);
    if (mailbox_->has_mail()) run_mail();
    run_jobs();
  }
  shut_down();
}

void Worker::wait(int timeout_ms) {
  if (waits_in_asio_) [[unlikely]] {
    is_waiting_ = true;
    asio_->wait(std::exchange(timeout_ms, 0));
    is_waiting_ = false;
  }
  std::array<epoll_event, 256> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
  cached_now = Clock::now();
  for (int i = 0; i < count; ++i) {
    // The mailbox's wake-up has no watcher.
    if (auto* watcher = static_cast<Watcher*>(events[i].data.ptr)) watcher->notify(events[i].events);
  }
}

void Worker::run_mail() {
  for (std::function<void()>& function : mailbox_->take()) std::exchange(function, {})();
}

void Worker::destroy_locals() {
  while (!locals_.empty()) {
    const auto destroy = std::move(locals_.back());
    locals_.pop_back();
    destroy();
    run_jobs();
  }
}

void Worker::shut_down() {
  destroy_locals();
  run_mail();
  if (asio_) asio_->drop_operations();
  // Coroutines that are still suspended go here, before the reactor that their sockets and timers refer to.
  while (!mailbox_->take().empty() || !locals_.empty() || mailbox_->has_mail()) destroy_locals();
  asio_.reset();
}

bool Worker::control(int operation, int fd, std::uint32_t events, Watcher* watcher) {
  epoll_event event{events, {watcher}};
  return ::epoll_ctl(epoll_.get(), operation, fd, &event) == 0;
}

bool Worker::watch(int fd, std::uint32_t events, Watcher& watcher) {
  return control(EPOLL_CTL_ADD, fd, events, &watcher);
}
bool Worker::rewatch(int fd, std::uint32_t events, Watcher& watcher) {
  return control(EPOLL_CTL_MOD, fd, events, &watcher);
}
void Worker::unwatch(int fd) {
  // What outlives its worker is destroyed on another thread.
  if (current_ != nullptr) current_->control(EPOLL_CTL_DEL, fd, 0, nullptr);
}

void Worker::run_jobs() {
  const Mailbox& mailbox = *mailbox_;
  while (!ready_.empty()) {
    Job& job = ready_.front();
    ready_.pop_front();
    job.run();
    if (mailbox.has_urgent_mail()) [[unlikely]]
      run_mail();
  }
}

}  // namespace tidegate::net

#include "tidegate/net/worker.hpp"

#include <array>
#include <csignal>
#include <future>
#include <system_error>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "tidegate/base/descriptor.hpp"

namespace tidegate::net {

namespace asio = boost::asio;

// Sockets are watched edge-triggered in one epoll set and read directly. Asio's socket operations would
// add a read that only finds EAGAIN to every message. The io_context runs posted work and coroutines.
struct Worker::Loop final : Watcher {
  static constexpr int max_events = 256;

  void notify(std::uint32_t /*events*/) override { posted = true; }

  void wake() {
    if (!wakeup_pending.exchange(true)) ::eventfd_write(wakeup.get(), 1);
  }

  void poll(int timeout_ms) {
    const int count = ::epoll_wait(epoll.get(), events.data(), max_events, timeout_ms);
    turn_time = Clock::now();
    for (int i = 0; i < count; ++i) static_cast<Watcher*>(events[i].data.ptr)->notify(events[i].events);
  }

  void run(Worker& worker) {
    while (!stopping) {
      poll(posted || !worker.next_turn_.empty() ? 0 : milliseconds_until(worker.timers_.next()));
      worker.timers_.fire_due();
      worker.ready_.splice(worker.ready_.end(), worker.next_turn_);
      if (std::exchange(posted, false)) {
        wakeup_pending = false;
        context.poll();
      }
      worker.run_jobs();
    }
    while (!worker.locals_.empty()) {
      const auto destroy = std::move(worker.locals_.back());
      worker.locals_.pop_back();
      destroy();
      worker.run_jobs();
    }
    context.poll();
  }

  static int milliseconds_until(Time deadline) {
    const Duration wait = std::clamp<Duration>(deadline - now(), 0s, 1h);
    return deadline == never ? -1
                             : static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count());
  }

  // With a single-threaded hint, Asio books a job's post to its own worker only when the enclosing handler
  // ends. That is never, so the count of work would sink until the context stopped.
  asio::io_context context;
  asio::executor_work_guard<Executor> keep_running{context.get_executor()};
  Descriptor epoll{::epoll_create1(EPOLL_CLOEXEC)};
  Descriptor wakeup{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> wakeup_pending = false;
  bool posted = false;
  bool stopping = false;
  std::array<epoll_event, max_events> events{};
};

void Job::wake() {
  if (!Link<Job>::is_linked()) Worker::current().ready_.push_back(*this);
}

void Job::wake_next_turn() {
  cancel_wake();
  Worker::current().next_turn_.push_back(*this);
}

bool Mailbox::post(std::function<void()> function) {
  const std::lock_guard lock(mutex_);
  if (worker_ == nullptr) return false;
  asio::post(worker_->loop_->context, std::move(function));
  worker_->loop_->wake();
  return true;
}

Worker::Worker(std::string thread_name) : loop_(std::make_unique<Loop>()) {
  if (!watch(loop_->wakeup.get(), EPOLLIN | EPOLLET, *loop_))
    throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  // The loop runs inside a handler, where Asio recycles coroutine frames and starts coroutines at once.
  asio::post(loop_->context, [this] { loop_->run(*this); });
  thread_ = std::thread([this] {
    // splice has no flag against SIGPIPE.
    sigset_t broken_pipe;
    ::sigemptyset(&broken_pipe);
    ::sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    current_ = this;
    turn_time = Clock::now();
    loop_->context.run_one();
  });
  constexpr std::size_t longest_name = 15;
  thread_name.resize(std::min(thread_name.size(), longest_name));
  ::pthread_setname_np(thread_.native_handle(), thread_name.c_str());
}

Worker::~Worker() {
  post([this] {
    const std::lock_guard lock(mailbox_->mutex_);
    mailbox_->worker_ = nullptr;
    loop_->stopping = true;
  });
  thread_.join();
}

void Worker::call(const std::function<void()>& function) {
  auto task = std::make_shared<std::packaged_task<void()>>(function);
  std::future<void> done = task->get_future();
  post([task = std::move(task)] { (*task)(); });
  done.get();
}

void Worker::spawn(Task<> task) {
  asio::co_spawn(loop_->context.get_executor(), std::move(task), asio::detached);
  loop_->posted = true;
}

bool Worker::control(int operation, int fd, std::uint32_t events, Watcher* watcher) {
  epoll_event event{events, {watcher}};
  return ::epoll_ctl(loop_->epoll.get(), operation, fd, &event) == 0;
}

bool Worker::watch(int fd, std::uint32_t events, Watcher& watcher) {
  return control(EPOLL_CTL_ADD, fd, events, &watcher);
}
bool Worker::rewatch(int fd, std::uint32_t events, Watcher& watcher) {
  return control(EPOLL_CTL_MOD, fd, events, &watcher);
}
void Worker::unwatch(int fd) {
  // What a stopped worker's coroutines still hold is destroyed on another thread.
  if (current_ != nullptr) current_->control(EPOLL_CTL_DEL, fd, 0, nullptr);
}

void Worker::run_jobs() {
  while (!ready_.empty()) {
    Job& job = ready_.front();
    ready_.pop_front();
    job.run();
  }
}

}  // namespace tidegate::net

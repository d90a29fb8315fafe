#pragma once

#include "tidegate/net/timer.hpp"

namespace tidegate::upstream {

/// Lets a worker's probes begin a few at a time, so that thousands take neither every descriptor nor the
/// worker.
class ProbeQueue final : net::Job {
 public:
  /// One probe's place in the queue, and then its permission to run.
  class Permit : public net::Link<Permit> {
   public:
    explicit Permit(net::Job& probe) : probe_(probe) {}
    ~Permit() { end(); }

    /// The probe is woken when it may begin.
    void request();
    bool granted() const { return granted_; }
    void end();

   private:
    friend ProbeQueue;

    net::Job& probe_;
    bool granted_ = false;
  };

  ProbeQueue();

  /// Shares of an interval that lie evenly over it, however many are asked for.
  double next_phase();

 private:
  void run() override;

  net::LinkedList<Permit> waiting_;
  const std::size_t max_running_;
  std::size_t running_ = 0;
  double phase_ = 0;
  Time next_batch_{};
  net::Timer timer_{*this};
};

}  // namespace tidegate::upstream

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "tidegate/base/descriptor.hpp"

namespace tidegate {

/// Writes lines on a thread of its own, so that a stalled reader or a full disk blocks no caller. Lines that
/// cannot be queued or written are dropped and counted.
class LineWriter {
 public:
  static constexpr std::size_t max_queued_bytes = 8 * 1024 * 1024;

  /// Called, on any thread, with the reason that lines are dropped.
  using OnDrop = std::function<void(std::string_view cause)>;

  explicit LineWriter(const char* thread_name, OnDrop on_drop = {});
  LineWriter(const LineWriter&) = delete;
  LineWriter& operator=(const LineWriter&) = delete;
  ~LineWriter();

  /// Sends later lines to this file.
  void redirect(Descriptor file);

  /// Queues whole lines.
  void write(std::string lines);

  /// Waits until the queue is written, for a second at most.
  bool flush();

  std::uint64_t dropped() const;

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;
  std::thread thread_;
};

}  // namespace tidegate

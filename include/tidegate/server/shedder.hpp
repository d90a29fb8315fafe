#pragma once

#include "tidegate/server/connection_handler.hpp"
#include "tidegate/server/memory_meter.hpp"
#include "tidegate/server/shedding.hpp"

namespace tidegate::server {

/// Frees what the calling worker keeps for reuse.
void release_spare_memory();

/// Has the workers close connections. Each ranks its own against the last lists of the others, and closes its
/// share in one go. Nobody waits for anybody, so a worker is either shedding, or can be made to at once.
/// For any thread.
class Shedder : public std::enable_shared_from_this<Shedder> {
 public:
  struct Goal {
    std::uint64_t shed_from;
    std::uint64_t shed_down_to;
    /// Connections that hold no more than this between them stay.
    std::uint64_t spared;
    net::SocketBuffers sockets;
    /// The part of the cgroup's socket buffers that is other processes'.
    std::uint64_t foreign_socket_bytes;
    /// Whether memory is about to run out.
    bool is_critical;
  };

  Shedder(ConnectionBalancer& workers, std::shared_ptr<const MemoryMeter> meter)
      : workers_(workers),
        meter_(std::move(meter)),
        states_(workers.members.size()),
        lists_(workers.members.size()) {}

  /// Asks each worker that is not at it already.
  void request(const Goal& goal);
  /// Whether the last look found that no worker has a connection to give up.
  bool is_exhausted() const { return is_exhausted_; }
  /// For when memory is no longer short.
  void end_shortage();
  std::uint64_t shed_connections() const { return shed_connections_; }

 private:
  struct WorkerState {
    bool is_asked = false;
    Time listed_at{};
    /// What it is freeing, and the kernel does not show yet.
    std::uint64_t freeing = 0;
  };

  void shed_on(ConnectionHandler& handler, std::size_t position, const Goal& goal);
  /// Publishes the list, which is sorted, and gives how many of its first are to go.
  std::size_t take_share(std::size_t position, std::vector<ShedCandidate> list, const Goal& goal);

  ConnectionBalancer& workers_;
  const std::shared_ptr<const MemoryMeter> meter_;
  std::atomic<bool> is_exhausted_ = false;
  std::atomic<std::uint64_t> shed_connections_ = 0;

  std::mutex mutex_;
  std::vector<WorkerState> states_;
  std::vector<std::vector<ShedCandidate>> lists_;
  Time shortage_began_ = never;
};

}  // namespace tidegate::server

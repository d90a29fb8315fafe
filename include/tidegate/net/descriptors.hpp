#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "tidegate/net/job.hpp"

namespace tidegate::net {

/// Raises the soft limit on descriptors to the hard one, and returns it.
std::size_t raise_descriptor_limit();

/// Whether a socket may take one of the last descriptors, which are kept for the admin listener, Redis and
/// files.
enum class ReservedFds { may_not_use, may_use };

/// The kernel gives out the lowest free number, so one of the highest means that all others are in use.
bool is_reserved(int fd);

/// Whether a descriptor outside the reserve is free. It asks the kernel only once they have run short.
bool descriptor_is_free(int any_open_fd);

/// Whether the error means that this host is out of resources, and not that a peer failed.
bool is_shortage(int error);

/// In the order in which they are closed.
enum class IdleKind { upstream_connections, client_connections };

/// Something on a worker that holds connections which it can close when descriptors run short.
class IdleConnectionOwner : public Link<IdleConnectionOwner> {
 public:
  explicit IdleConnectionOwner(IdleKind kind);

  /// Returns how many it closed.
  virtual std::size_t close_idle(std::size_t most) = 0;

 protected:
  ~IdleConnectionOwner() = default;
};

/// Has every worker close some idle connections of that kind. The result expires once all have done so.
std::weak_ptr<void> close_idle_connections(IdleKind kind);

/// Posts the function to each worker that has, or has had, such an owner.
void post_to_connection_owners(const std::function<void()>& function);

/// One attempt to get a descriptor by closing idle connections, kind after kind.
class DescriptorReclaim {
 public:
  /// To be called each time there was no descriptor. Returns false once nothing is left to close.
  bool advance();

 private:
  std::weak_ptr<void> round_;
  std::size_t rounds_in_vain_ = 0;
  std::uint64_t closed_before_ = UINT64_MAX;
};

}  // namespace tidegate::net

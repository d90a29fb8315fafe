#pragma once

#include <memory>

#include "tidegate/base/descriptor.hpp"

namespace tidegate::net {

/// Carries bytes from one socket to another without copying them. Each worker has a few to lend.
struct KernelPipe {
  struct ReturnToPool {
    void operator()(KernelPipe* pipe) const;
  };
  using Borrowed = std::unique_ptr<KernelPipe, ReturnToPool>;

  // Large enough that a fast connection's whole window moves in one call.
  static constexpr std::size_t capacity = 1024 * 1024;

  /// Null if there is none to be had.
  static Borrowed borrow();

  Descriptor read_end;
  Descriptor write_end;
  std::size_t held = 0;
};

}  // namespace tidegate::net

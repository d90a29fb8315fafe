#pragma once

#include "tidegate/http/body.hpp"
#include "tidegate/http1/body_reader.hpp"

namespace tidegate::http1 {

/// Moves a body onto a connection, in its framing.
class BodyWriter {
 public:
  enum class State {
    /// The body has no bytes available.
    waiting,
    /// The peer is not reading.
    congested,
    done,
    body_failed,
    write_failed,
  };

  /// With no body, it only flushes the head. `closes` says that the connection ends after the message.
  void start(http::Body* body, BodyFraming delimit, bool closes = false) {
    closes_ = closes;
    body_ = body;
    delimit_ = delimit;
  }

  /// Does what can be done now, and adds the body's bytes that moved to `moved`. `job` is woken for the rest.
  State pump(net::Stream& stream, net::Job& job, std::uint64_t& moved);

 private:
  http::Body* body_ = nullptr;
  BodyFraming delimit_ = BodyFraming::length;
  bool closes_ = false;
  bool body_was_waiting_ = false;
};

}  // namespace tidegate::http1

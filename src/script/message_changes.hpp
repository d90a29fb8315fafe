#pragma once

#include <vector>

#include "request_context.hpp"

namespace tidegate::script {

/// The state of an exchange before a handler ran, so that a failed one can leave no trace.
class Checkpoint {
 public:
  Checkpoint(http::Exchange& exchange, Phase phase);

  void restore(http::Exchange& exchange) const;

 private:
  Phase phase_;
  http::SavedHead head_;
  http::Caller caller_;
  const NamedUpstream* upstream_;
  int status_;
  std::vector<http::Header> response_headers_;
};

// These carry out what a handler has asked for, once it has returned, and keep the framing true.
void send_reply(RequestContext& request);
void commit_request(RequestContext& request);
void commit_response(RequestContext& request, int old_status);

}  // namespace tidegate::script

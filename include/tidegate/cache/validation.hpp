#pragma once

#include <cstdint>
#include <optional>

#include "tidegate/http/message.hpp"

namespace tidegate::cache {

// Validation in both directions (RFC 9111, section 4.3), and ranges (RFC 9110, section 14).

/// Leaves a request for the whole reply, whatever the client has of it.
void remove_conditions(http::Headers& request);
/// Asks whether the stored reply is still good. Returns false if that has no validator.
bool add_validators(const http::Headers& stored, http::Headers& request);
/// Gives the stored head the headers of a 304. Returns false if the 304 is about another reply.
bool update_from(const http::Headers& not_modified, http::Headers& stored);

/// Whether the client has this reply already.
bool is_not_modified(const http::Headers& request, const http::Response& response);
void make_not_modified(http::Response& response);

struct ByteRange {
  bool operator==(const ByteRange&) const = default;

  std::uint64_t first = 0;
  /// 0 if the range lies outside the body.
  std::uint64_t size = 0;
};

/// Nothing if the request is to get the whole reply, as it does when it asks for several ranges.
std::optional<ByteRange> range_of(const http::Headers& request, const http::Response& response);
/// Makes the head that of a 206, or of a 416.
void make_partial(http::Response& response, ByteRange range);

}  // namespace tidegate::cache

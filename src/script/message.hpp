#pragma once

#include "request_context.hpp"

namespace tidegate::script {

/// A script's `request` or `response`.
struct Message {
  /// The first argument of a method. Throws if it is anything else, or another request's.
  static Message self(lua_State* lua);
  /// The same, for a method that changes it. Throws if it has been sent.
  static Message changeable_self(lua_State* lua);

  http::Exchange& exchange() const { return *context.exchange; }
  http::Headers& headers() const {
    return is_response ? exchange().response.headers : exchange().request.headers;
  }

  RequestContext& context;
  bool is_response;
};

/// Once for each state.
void register_message_type(lua_State* lua);
void push_message(lua_State* lua, bool is_response);

/// Adds what only a request has to the table on top of the stack.
void add_request_methods(lua_State* lua);
/// Pushes a field of the request that is the first argument, and returns whether there is one of that name.
bool push_request_field(lua_State* lua, const RequestContext& request, std::string_view name);

}  // namespace tidegate::script

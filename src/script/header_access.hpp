#pragma once

#include "request_context.hpp"
#include "tidegate/http/headers.hpp"

namespace tidegate::script {

/// What is wrong with a name and a value that a script gives, or empty text.
std::string header_name_problem(std::string_view name);
std::string header_value_problem(std::string_view value);
/// Whether only the gateway may set it.
bool is_framing(std::string_view name);
bool is_valid_host(std::string_view host);
/// Throws if, with `more` bytes, the head would pass what a client may send.
void require_head_room(const RequestContext& request, const http::Headers& headers, std::size_t more);

/// Pushes all values of the name as one list, or nil. Set-Cookie cannot be joined, and gives its first.
int push_header(lua_State* lua, const http::Headers& headers, std::string_view name);
/// Pushes a table by name in lower case, in which set-cookie is a list.
int push_headers(lua_State* lua, const http::Headers& headers);

/// Reads the parts of a table such as {status, headers, body}, which `what` names in errors.
class MessageTable {
 public:
  /// Throws unless it is a table with only those keys.
  MessageTable(lua_State* lua, int index, std::string_view what,
               std::initializer_list<std::string_view> keys);

  /// The view lasts as long as the calling function.
  std::optional<std::string_view> text(const char* key) const;
  int status() const;
  /// Framing headers are passed over, so that another message's table can be given as it is.
  void add_headers_to(http::Headers& headers) const;

 private:
  void add_header_on_top(std::string_view name, http::Headers& headers) const;

  lua_State* lua_;
  int index_;
  std::string_view what_;
};

/// For the value at the index. Throws unless it is a final status.
int checked_status(lua_State* lua, int index);

}  // namespace tidegate::script

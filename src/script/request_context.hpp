#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binding.hpp"
#include "tidegate/script/runner.hpp"
#include "tidegate/upstream/subrequest.hpp"

namespace tidegate::script {

enum class Phase { top_level, request, response };
enum class Wait { none, request_body, response_body, call };

/// A message's body as the script knows it.
struct KnownBody {
  /// Decoded. Empty until it has been read or set.
  std::optional<std::string> text;
  bool was_read = false;
  /// The message gets it when the handler has returned.
  bool is_replaced = false;
};

/// What a handler has returned, or a call has brought.
struct Reply {
  int status = 0;
  http::Headers headers;
  std::string body;
};

/// What a script that serves nobody has done.
struct Simulation {
  explicit Simulation(std::size_t max_shared) : shared(max_shared) {}

  std::vector<std::string> notes;
  /// It has the keys that the script has touched, which start with their real values.
  SharedStore shared;
  TextSet copied_keys;
};

/// What the script's functions work on during one request.
struct RequestContext {
  /// The one whose script is running.
  static RequestContext& of(lua_State* lua);

  /// Suspends the script until the wait is over, and then runs `continuation` in place of the calling
  /// function.
  int suspend(lua_State* lua, Wait awaited, lua_KFunction continuation, lua_KContext context = 0);
  /// For text that lasts as long as the exchange. Throws once the script has had too much kept.
  void count_kept(std::size_t size);
  std::string_view keep(std::string_view text) {
    count_kept(text.size());
    return exchange->keep(text);
  }
  /// Throws for a name that the config does not have.
  const NamedUpstream& upstream_argument(lua_State* lua, int index) const;
  const Environment& environment() const { return *runner->environment; }

  const Runner* runner = nullptr;
  /// Null when a config is checked, which runs only the top level.
  http::Exchange* exchange = nullptr;
  /// Tells this request's `request` and `response` from ones that a module has kept.
  std::uint64_t serial = 0;
  Phase phase = Phase::top_level;
  Wait wait = Wait::none;
  /// Null for a real request.
  std::unique_ptr<Simulation> simulation;
  /// Outermost first.
  std::vector<std::string_view> loading_modules;

  /// What `set_path` was last given.
  std::string_view new_path;
  KnownBody request_body;
  KnownBody response_body;
  std::unique_ptr<Reply> reply;
  bool has_response_handler = false;

  /// Ready to be started.
  std::unique_ptr<upstream::Subrequest> call;
  /// Of the last call: its reply, or else the reason.
  std::unique_ptr<Reply> call_reply;
  std::string_view call_failure;

  std::size_t kept = 0;
  int call_count = 0;
  int log_count = 0;
};

}  // namespace tidegate::script

#pragma once

#include <map>
#include <memory>
#include <vector>

#include "request_context.hpp"
#include "resource_guard.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::script {

/// A Lua state, with the scripts that have run in it and a pool of threads.
class Interpreter {
 public:
  /// A Lua coroutine, which the registry keeps alive.
  struct Thread {
    lua_State* lua = nullptr;
    int reference = LUA_NOREF;
  };

  Interpreter();
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  static const std::shared_ptr<Interpreter>& of_worker();
  static Interpreter& of(lua_State* lua) { return **static_cast<Interpreter**>(lua_getextraspace(lua)); }

  Thread take_thread();
  /// One that has failed or is suspended is left to the collector, and runs no further.
  void release(Thread thread);
  /// Gives Lua's status.
  int resume(const Thread& thread, int argument_count, RequestContext& request, Budget& budget);
  /// For a thread that has failed or is suspended: runs its `__close` handlers, and gives it up.
  void close(Thread thread, RequestContext& request, Budget& budget);
  /// After the script has run out of memory.
  void reclaim_memory(const Script& script, std::size_t max_memory);
  void collect_after_burst();
  std::uint64_t next_serial() { return ++serial_; }

  // The rest is for a run.
  RequestContext& running() const { return *running_; }
  /// Pushes this state's instance of the script, which is made on first use.
  void push_instance(lua_State* lua, const std::shared_ptr<const Script>& script);

 private:
  struct Instance {
    std::weak_ptr<const Script> script;
    int reference;
  };

  int run(lua_State* thread, RequestContext& request, Budget& budget, const auto& step);
  /// Those of scripts that no config has any longer, and that of `also`, which may be null.
  void drop_instances(const Script* also = nullptr);
  void report_memory(std::size_t used);

  ResourceGuard guard_;
  net::Owned<lua_State, lua_close> lua_;
  std::vector<Thread> idle_threads_;
  std::map<const Script*, Instance> instances_;
  RequestContext* running_ = nullptr;
  std::uint64_t serial_ = 0;
  std::size_t reported_memory_ = 0;
  std::size_t used_between_bursts_ = 0;
};

}  // namespace tidegate::script

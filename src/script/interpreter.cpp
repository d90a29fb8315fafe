#include "interpreter.hpp"

#include "instance.hpp"
#include "libraries.hpp"
#include "message.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::script {

namespace {

/// A shard wraps around when it is given a fall, and the sum is still right.
Sharded<metrics::Cell>& memory_of_all() {
  static Sharded<metrics::Cell> bytes;
  return bytes;
}

/// Null until the worker has run a script.
constinit thread_local Interpreter* of_this_worker = nullptr;

/// Outside a run, only the system can refuse memory.
int throw_bad_alloc(lua_State* /*lua*/) {
  throw std::bad_alloc();
}

}  // namespace

std::size_t memory_in_use() {
  std::size_t sum = 0;
  memory_of_all().for_each([&](const metrics::Cell& cell) { sum += cell.get(); });
  return sum;
}

void release_spare() {
  if (of_this_worker != nullptr) of_this_worker->collect_after_burst();
}

Interpreter::Interpreter() : lua_(lua_newstate(ResourceGuard::allocate, &guard_)) {
  if (!lua_) throw std::bad_alloc();
  lua_atpanic(lua_.get(), throw_bad_alloc);
  // Each new thread gets a copy.
  *static_cast<Interpreter**>(lua_getextraspace(lua_.get())) = this;
  ResourceGuard::pace_collector(lua_.get());
  open_sandbox(lua_.get());
  register_message_type(lua_.get());
}

Interpreter::~Interpreter() {
  report_memory(0);
}

const std::shared_ptr<Interpreter>& Interpreter::of_worker() {
  // An exchange that was abandoned may outlast the worker's locals.
  struct Local {
    Local() { of_this_worker = interpreter.get(); }
    ~Local() { of_this_worker = nullptr; }

    std::shared_ptr<Interpreter> interpreter = std::make_shared<Interpreter>();
  };
  return net::Worker::local<Local>().interpreter;
}

Interpreter::Thread Interpreter::take_thread() {
  // For a script whose last request ended after its successor had begun.
  if (serial_ % 1024 == 0) drop_instances();
  if (idle_threads_.empty()) {
    lua_State* made = lua_newthread(lua_.get());
    return {made, luaL_ref(lua_.get(), LUA_REGISTRYINDEX)};
  }
  const Thread thread = idle_threads_.back();
  idle_threads_.pop_back();
  return thread;
}

void Interpreter::release(Thread thread) {
  constexpr std::size_t max_idle = 128;
  if (lua_status(thread.lua) != LUA_OK || idle_threads_.size() == max_idle)
    return luaL_unref(lua_.get(), LUA_REGISTRYINDEX, thread.reference);
  lua_settop(thread.lua, 0);
  idle_threads_.push_back(thread);
}

int Interpreter::run(lua_State* thread, RequestContext& request, Budget& budget, const auto& step) {
  running_ = &request;
  guard_.begin(thread, budget);
  const int status = step();
  guard_.end(status);
  running_ = nullptr;
  report_memory(guard_.used());
  return status;
}

int Interpreter::resume(const Thread& thread, int argument_count, RequestContext& request, Budget& budget) {
  int result_count = 0;
  return run(thread.lua, request, budget,
             [&] { return lua_resume(thread.lua, nullptr, argument_count, &result_count); });
}

void Interpreter::close(Thread thread, RequestContext& request, Budget& budget) {
  run(thread.lua, request, budget, [&] { return close_thread(thread.lua, nullptr); });
  luaL_unref(lua_.get(), LUA_REGISTRYINDEX, thread.reference);
}

void Interpreter::reclaim_memory(const Script& script, std::size_t max_memory) {
  const auto is_scarce = [&] { return guard_.used() > max_memory / 2; };
  if (is_scarce()) guard_.collect(lua_.get());
  // One of its modules may be keeping what requests have made. The next request loads them anew.
  if (is_scarce() && !script.modules.empty()) {
    drop_instances(&script);
    guard_.collect(lua_.get());
  }
  report_memory(guard_.used());
}

// Lua collects only as it allocates, so the garbage of a burst would stay through the quiet after it.
void Interpreter::collect_after_burst() {
  constexpr std::size_t worth_collecting = 1024 * 1024;
  // The work grows with what is live, so it is done only when as much again may be garbage.
  used_between_bursts_ = std::min(used_between_bursts_, guard_.used());
  if (guard_.used() < 2 * used_between_bursts_ + worth_collecting) return;
  guard_.collect(lua_.get());
  used_between_bursts_ = guard_.used();
  report_memory(guard_.used());
}

void Interpreter::push_instance(lua_State* lua, const std::shared_ptr<const Script>& script) {
  if (const auto found = instances_.find(script.get());
      found != instances_.end() && !found->second.script.expired()) {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, found->second.reference);
    return;
  }
  drop_instances();
  push_new_instance(lua, *script);
  lua_pushvalue(lua, -1);
  const int reference = luaL_ref(lua, LUA_REGISTRYINDEX);
  instances_[script.get()] = {script, reference};
}

void Interpreter::drop_instances(const Script* also) {
  std::erase_if(instances_, [&](const auto& entry) {
    if (entry.first != also && !entry.second.script.expired()) return false;
    luaL_unref(lua_.get(), LUA_REGISTRYINDEX, entry.second.reference);
    return true;
  });
}

void Interpreter::report_memory(std::size_t used) {
  memory_of_all().local().add(used - std::exchange(reported_memory_, used));
}

}  // namespace tidegate::script

#include "resource_guard.hpp"

#include <algorithm>

namespace tidegate::script {

namespace {

/// The last eighth is for requests that need little, so that they outlast one that fills the rest.
std::size_t ceiling_of_large(std::size_t max_memory) {
  return max_memory - max_memory / 8;
}

}  // namespace

void* ResourceGuard::allocate(void* guard, void* block, std::size_t old_size, std::size_t size) {
  auto& self = *static_cast<ResourceGuard*>(guard);
  // For a new block, Lua passes the object's type there.
  if (block == nullptr) old_size = 0;
  if (size > old_size && self.budget_ != nullptr && !self.admit(size - old_size, size)) return nullptr;

  void* moved = self.blocks_.resize(block, old_size, size);
  if (moved == nullptr && size != 0) return nullptr;
  self.used_ += size - old_size;
  return moved;
}

bool ResourceGuard::admit(std::size_t growth, std::size_t size) {
  constexpr std::size_t little = 64 * 1024;
  const std::size_t max = budget_->max_memory;
  const std::size_t ceiling = budget_->allocated + growth > little ? ceiling_of_large(max) : max;
  if (growth > ceiling || used_ > ceiling - growth) {
    refused_size_ = size;
    check_every(1);
    return false;
  }
  if (size == refused_size_) refused_size_ = 0;
  budget_->allocated += growth;

  constexpr std::size_t bytes_between_checks = 16 * 1024 * 1024;
  if (size * static_cast<std::size_t>(budget_->hook_interval) > bytes_between_checks) [[unlikely]] {
    budget_->hook_interval = static_cast<int>(std::max<std::size_t>(bytes_between_checks / size, 1));
    check_every(1);
  }
  return true;
}

void ResourceGuard::pace_collector(lua_State* lua) {
  // At Lua's own 100, a request that allocates 200 KiB can be made to mark 20 MiB of others' data.
  constexpr int step_multiplier = 4;
  lua_gc(lua, LUA_GCINC, 0, step_multiplier, 0);
  lua_newuserdatauv(lua, 0, 0);
  push_hidden_metatable(lua, {{"__gc", note_collection}});
  lua_setmetatable(lua, -2);
  lua_pop(lua, 1);
}

/// The finalizer of an object that is garbage at the end of every cycle.
int ResourceGuard::note_collection(lua_State* lua) {
  ResourceGuard& self = of(lua);
  self.live_after_collection_ = self.used_;
  lua_getmetatable(lua, 1);
  lua_setmetatable(lua, 1);
  return 0;
}

void ResourceGuard::begin(lua_State* thread, Budget& budget) {
  budget_ = &budget;
  // Lua collects before it gives up on an object, but not on a buffer, which garbage alone could then deny.
  // And its own pace takes no account of the bound.
  if (is_filled(3)) {
    collect(thread);
  } else if (is_filled(1)) {
    lua_gc(thread, LUA_GCSTEP, 0);
  }
  thread_ = thread;
  refused_size_ = 0;
  steps_left_ = steps_between_checks;
  // This also starts the count anew.
  lua_sethook(thread, hook, LUA_MASKCOUNT, budget.hook_interval);

  budget.cpu.start();
}

void ResourceGuard::end(int status) {
  budget_->cpu.stop();

  if (refused_size_ != 0 || status == LUA_ERRMEM) exceed(FaultKind::memory);
  budget_ = nullptr;
}

void ResourceGuard::collect(lua_State* lua) {
  lua_gc(lua, LUA_GCCOLLECT);
  live_after_collection_ = used_;
}

bool ResourceGuard::is_filled(std::size_t quarters) {
  live_after_collection_ = std::min(live_after_collection_, used_);
  const std::size_t max = budget_->max_memory;
  const std::size_t room =
      std::max(ceiling_of_large(max) - std::min(live_after_collection_, ceiling_of_large(max)), max / 8);
  return used_ - live_after_collection_ > room / 4 * quarters;
}

void ResourceGuard::collect_in_run() {
  const Duration before = budget_->cpu.read();
  collect(thread_);
  // The garbage of a request that has made little is that of others.
  if (budget_->allocated < budget_->max_memory / 16) budget_->cpu.refund(budget_->cpu.read() - before);
}

void ResourceGuard::switch_to(lua_State* thread) {
  thread_ = thread;
  check_every(budget_->exceeded || refused_size_ != 0 ? 1 : budget_->hook_interval);
}

void ResourceGuard::check_every(int instructions) {
  if (lua_gethookcount(thread_) != instructions) lua_sethook(thread_, hook, LUA_MASKCOUNT, instructions);
}

void ResourceGuard::hook(lua_State* thread, lua_Debug* /*event*/) {
  ResourceGuard& self = of(thread);
  if (!self.is_exceeded()) {
    self.check_every(self.budget_->hook_interval);
    if (self.is_filled(3)) self.collect_in_run();
  } else if (lua_isyieldable(thread) != 0) {
    // No pcall can catch a yield, and the thread is never resumed.
    lua_yield(thread, 0);
  } else {
    self.enforce();
  }
}

void ResourceGuard::enforce() {
  steps_left_ = steps_between_checks;
  if (!is_exceeded()) return;
  // Whoever catches the error meets the hook at the next instruction.
  check_every(1);
  lua_pushnil(thread_);
  lua_error(thread_);
}

void ResourceGuard::require_room(std::size_t size) {
  if (size <= budget_->max_memory) return;
  exceed(FaultKind::memory);
  enforce();
}

bool ResourceGuard::is_exceeded() {
  if (refused_size_ != 0) exceed(FaultKind::memory);
  if (!budget_->exceeded && budget_->cpu.is_over(budget_->max_cpu)) exceed(FaultKind::cpu);
  return budget_->exceeded.has_value();
}

void ResourceGuard::exceed(FaultKind kind) {
  if (budget_->exceeded) return;
  const std::string what = kind == FaultKind::cpu
                               ? fmt::format("used over its cpu of {}", format_duration(budget_->max_cpu))
                               : "ran out of memory, which server.lua_memory bounds";
  budget_->exceeded = {kind, location_in(thread_) + what};
}

}  // namespace tidegate::script

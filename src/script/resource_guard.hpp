#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "binding.hpp"
#include "block_cache.hpp"
#include "cpu_meter.hpp"
#include "tidegate/script/stats.hpp"

namespace tidegate::script {

struct Fault {
  FaultKind kind;
  /// With the file and the line.
  std::string message;
};

/// What one request's script may use, and has used.
struct Budget {
  static constexpr int max_hook_interval = 200;

  Duration max_cpu{};
  std::size_t max_memory = 0;
  CpuMeter cpu;
  /// Whether or not it has been freed since.
  std::size_t allocated = 0;
  /// Instructions between checks. It falls as values grow, since one instruction may go through a whole
  /// value.
  int hook_interval = max_hook_interval;
  /// Coroutines that are being closed, each by a `__close` of the last.
  int closing_depth = 0;
  /// Once it is set, no further instruction runs.
  std::optional<Fault> exceeded;
};

/// Holds the scripts of one Lua state to their budgets, as its allocator and its hook.
class ResourceGuard {
 public:
  static void* allocate(void* guard, void* block, std::size_t old_size, std::size_t size);

  static ResourceGuard& of(lua_State* lua) {
    void* guard = nullptr;
    lua_getallocf(lua, &guard);
    return *static_cast<ResourceGuard*>(guard);
  }

  /// Once, for a new state.
  static void pace_collector(lua_State* lua);
  /// A run of the thread lies between these.
  void begin(lua_State* thread, Budget& budget);
  void end(int status);
  /// Collects all garbage, outside a run.
  void collect(lua_State* lua);
  std::size_t used() const { return used_; }

  // The rest is for a run.
  Budget& budget() const { return *budget_; }
  /// Must come whenever another coroutine is about to run.
  void switch_to(lua_State* thread);
  /// Raises an error if the budget is exceeded.
  void enforce();
  /// For work in C, which the hook does not see. A step is some nanoseconds.
  void spend(std::size_t steps) {
    if (steps < steps_left_) {
      steps_left_ -= steps;
    } else {
      enforce();
    }
  }
  /// For text that is built outside Lua's heap. Raises an error if it could never be brought in.
  void require_room(std::size_t size);

 private:
  static constexpr std::size_t steps_between_checks = 4096;

  static void hook(lua_State* thread, lua_Debug* event);
  static int note_collection(lua_State* lua);
  bool admit(std::size_t growth, std::size_t size);
  bool is_exceeded();
  void exceed(FaultKind kind);
  void check_every(int instructions);
  /// Whether garbage has taken that many quarters of the room that the last collection left.
  bool is_filled(std::size_t quarters);
  void collect_in_run();

  BlockCache blocks_;
  std::size_t used_ = 0;
  std::size_t live_after_collection_ = 0;
  /// Null between runs, when nothing is refused.
  Budget* budget_ = nullptr;
  lua_State* thread_ = nullptr;
  /// The size of a block that was refused, unless Lua has collected garbage and got it since.
  std::size_t refused_size_ = 0;
  std::size_t steps_left_ = 0;
};

}  // namespace tidegate::script

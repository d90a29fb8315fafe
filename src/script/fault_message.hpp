#pragma once

#include "resource_guard.hpp"
#include "tidegate/script/runner.hpp"

namespace tidegate::script {

/// For a thread that has stopped with that status, or on passing its budget. The message has a file and a
/// line, and no secret.
Fault describe_fault(lua_State* thread, int status, const Budget& budget, const Runner& runner);

}  // namespace tidegate::script

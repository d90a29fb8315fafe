#pragma once

#include "replayer.hpp"

namespace tidegate::cli {

std::string replay_json(const gateway::Snapshot& snapshot, const LogTally& tally, const Replayer& replayer);
void print_replay(const gateway::Snapshot& snapshot, const LogTally& tally, const Replayer& replayer);

}  // namespace tidegate::cli

#pragma once

#include <filesystem>
#include <vector>

namespace tidegate::net {

/// The folders of this process's cgroups, in v1 and v2, each followed by its parents'. `root` stands for /.
std::vector<std::filesystem::path> cgroup_folders(const std::filesystem::path& root = "/");

}  // namespace tidegate::net
